#!/usr/bin/env python3
"""Print the public names of a checkout, one to a line, with their parameters. A test holds later code to that list.

python scripts/public_names.py > tests/fixtures/public-names/RELEASE.txt
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def names_in(root: Path) -> Iterator[str]:
    for path in sorted((root / "hermes_codex").rglob("*.py")):
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        yield module
        yield from dict.fromkeys(f"{module}:{name}" for name in _defined(ast.parse(path.read_bytes()).body))


def attributes_set_in(kind: ast.AST) -> list[str]:
    """The public names that a class's methods set on `self`."""
    stores = (node for node in ast.walk(kind) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return [node.attr for node in stores if ast.unparse(node.value) == "self" and not node.attr.startswith("_")]


def _defined(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.FunctionDef) and (node.name == "__init__" or not node.name.startswith("_")):
            is_property = any("property" in ast.unparse(one) for one in node.decorator_list)
            yield node.name if is_property else f"{node.name}({', '.join(_parameters(node.args))})"
        elif isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from _class_names(node)
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                names = target.elts if isinstance(target, ast.Tuple) else [target]
                yield from (one.id for one in names if isinstance(one, ast.Name) and not one.id.startswith("_"))


def _class_names(kind: ast.ClassDef) -> Iterator[str]:
    yield kind.name
    if any("dataclass" in ast.unparse(one) for one in kind.decorator_list):
        fields = [node for node in kind.body if isinstance(node, ast.AnnAssign)]
        listed = (ast.unparse(field.target) + "=" * _has_default(field) for field in fields)
        yield f"{kind.name}.__init__({', '.join(listed)})"
    yield from (f"{kind.name}.{name}" for name in (*_defined(kind.body), *attributes_set_in(kind)))


def _has_default(field: ast.AnnAssign) -> bool:
    value = ast.unparse(field.value) if field.value else ""
    return "default" in value if value.startswith("field(") else bool(value)


def _parameters(args: ast.arguments) -> list[str]:
    """`name=` has a default. Those before a slash are given by position, and those after a star by keyword."""
    positional = [arg.arg for arg in (*args.posonlyargs, *args.args)]
    required = len(positional) - len(args.defaults)
    listed = [name + "=" * (place >= required) for place, name in enumerate(positional) if name not in ("self", "cls")]
    if args.posonlyargs:
        listed.insert(len(listed) - len(args.args), "/")
    listed += [f"*{args.vararg.arg}"] if args.vararg else ["*"] * bool(args.kwonlyargs)
    listed += [arg.arg + "=" * bool(default) for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)]
    return listed + ([f"**{args.kwarg.arg}"] if args.kwarg else [])


if __name__ == "__main__":
    print(*names_in(Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1])), sep="\n")
