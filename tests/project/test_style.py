"""Two rules of style that no linter checks: public classes have unique names, and nothing is repeated by a boolean."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "hermes_codex"
BOOLEAN_PREFIXES = ("is_", "has_", "can_", "may_")


@pytest.fixture(scope="module")
def modules():
    return {
        path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))
    }


def shared_class_names(modules):
    places = defaultdict(list)
    for path, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                places[node.name].append(path)
    return {name: paths for name, paths in places.items() if len(paths) > 1}


def is_display(node):
    if isinstance(node, ast.Constant):
        return isinstance(node.value, (str, bytes))
    return isinstance(node, (ast.List, ast.ListComp, ast.Tuple, ast.JoinedStr))


def is_boolean(node):
    if isinstance(node, ast.BoolOp):
        return any(is_boolean(value) for value in node.values)
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not)
    if isinstance(node, ast.Call):
        return is_boolean(node.func)
    if isinstance(node, (ast.Name, ast.Attribute)):
        name = node.id if isinstance(node, ast.Name) else node.attr
        return name == "bool" or name.lstrip("_").lower().startswith(BOOLEAN_PREFIXES)
    return isinstance(node, ast.Compare)


def products_with_a_boolean(modules):
    return [
        f"{path}:{node.lineno}"
        for path, tree in modules.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        if (is_display(node.left) and is_boolean(node.right)) or (is_boolean(node.left) and is_display(node.right))
    ]


def test_no_two_public_classes_share_a_name(modules):
    assert "base/errors.py" in modules
    assert shared_class_names(modules) == {}


def test_a_shared_name_is_found_unless_it_is_private():
    tree = ast.parse("class Entry: ...\nclass _Row: ...")
    assert shared_class_names({"a.py": tree, "b.py": tree}) == {"Entry": ["a.py", "b.py"]}


def test_no_list_tuple_or_string_is_multiplied_by_a_boolean(modules):
    assert products_with_a_boolean(modules) == []


@pytest.mark.parametrize(
    "source",
    ["[a] * (b > 1)", "(a,) * (not b)", "'s' * bool(b)", "f'{a}' * b.is_open", "has_b * [a]", "[a] * (b and may_go())"],
)
def test_a_product_with_a_boolean_is_found(source):
    assert products_with_a_boolean({"a.py": ast.parse(source)}) == ["a.py:1"]


def test_a_product_with_a_number_is_allowed():
    assert products_with_a_boolean({"a.py": ast.parse("' ' * width, [0] * len(rows), 2 * is_wide")}) == []
