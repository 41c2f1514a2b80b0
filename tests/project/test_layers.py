"""The rules of docs/architecture.md."""

import ast
import graphlib
import sys

from tests.support.environment import ROOT

LAYERS = [  # top first
    {"cli", "setup", "plugin"},
    {"web", "mcp"},
    {"bridge", "clients"},
    {"a2a", "executors", "runs", "store", "outbox", "access", "changes", "copies"},
    {"core", "worktree"},
    {"base"},
]


def imports_by_module():
    found = {}
    for path in (ROOT / "hermes_codex").rglob("*.py"):
        names = found[".".join(path.relative_to(ROOT).with_suffix("").parts)] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return found


IMPORTS = imports_by_module()
IN_HERMES = ("hermes_codex.plugin.host", "hermes_codex.plugin.posting")


def depth(module):
    return next(number for number, layer in enumerate(LAYERS) if module.split(".")[1] in layer)


def test_every_module_is_in_a_folder_of_a_layer():
    assert {path.stem for path in (ROOT / "hermes_codex").glob("[a-z]*")} == set().union(*LAYERS)


def test_imports_point_down_and_form_no_cycle():
    ours = {module: names & IMPORTS.keys() for module, names in IMPORTS.items()}

    assert [(module, name) for module, names in ours.items() for name in names if depth(name) < depth(module)] == []
    assert len(list(graphlib.TopologicalSorter(ours).static_order())) == len(ours)


def test_no_two_folders_import_each_other():
    """A folder's own files may use its subfolders and be used by them, so only folders side by side count."""
    uses = set()
    for module, names in IMPORTS.items():
        for name in names & IMPORTS.keys():
            folders = zip(module.split(".")[:-1], name.split(".")[:-1], strict=False)
            uses.update([pair for pair in folders if pair[0] != pair[1]][:1])

    assert ("running", "copying") in uses
    assert [(user, used) for user, used in uses if (used, user) in uses] == []


def test_only_the_standard_library_is_imported():
    outside_hermes = (names for module, names in IMPORTS.items() if module not in IN_HERMES)
    packages = {name.partition(".")[0] for names in outside_hermes for name in names}

    assert packages - sys.stdlib_module_names == {"hermes_codex"}
