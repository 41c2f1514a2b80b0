"""Every public name of a release can still be imported, and called as it was."""

import ast
import importlib
import inspect
import os
import re

import pytest

from scripts.public_names import attributes_set_in
from tests.support.environment import FIXTURES

WINDOWS_ONLY = ("hermes_codex.system.windows", "hermes_codex.setup.formats.shortcut")
OTHER_SYSTEM = "hermes_codex.system.posix" if os.name == "nt" else WINDOWS_ONLY
BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def is_instance_attribute(kind, name):
    ours = [base for base in getattr(kind, "__mro__", ()) if base.__module__.startswith("hermes_codex")]
    return any(name in inspect.get_annotations(base) for base in ours) or any(
        name in attributes_set_in(ast.parse(inspect.getsource(base))) for base in ours
    )


def call_problem(function, released):
    signature = inspect.signature(function)
    now = [one for one in signature.parameters.values() if one.name not in ("self", "cls")]
    signature = signature.replace(parameters=now)
    slash = released.index("/") if "/" in released else 0
    released = [name for name in released if name != "/"]
    star = next((place for place, name in enumerate(released) if name.startswith("*")), len(released))
    in_order = [name.rstrip("=") for name in released[:star]]
    if [one.name for one in now if one.kind in BY_POSITION][:star] != in_order:
        return f"its parameters are now {signature}"
    placed, named = released[:slash], [name for name in released[slash:] if not name.startswith("*")]
    try:
        signature.bind(*placed, **{name.rstrip("="): None for name in named})
        required = [name for name in placed if not name.endswith("=")]
        signature.bind(*required, **{name: None for name in named if not name.endswith("=")})
    except TypeError as error:
        return str(error)
    starred = (name for name in released if name.startswith("*") and name != "*")
    return next((f"{name} is gone" for name in starred if name not in str(signature)), "")


def problem_with(line):
    module, path, parameters = re.fullmatch(r"([\w.]+):?([\w.]*)(?:\((.*)\))?", line).groups()
    found = importlib.import_module(module)
    for name in filter(None, path.split(".")):
        if not hasattr(found, name):
            return "" if is_instance_attribute(found, name) else "it is gone"
        found = getattr(found, name)
    return "" if parameters is None else call_problem(found, list(filter(None, parameters.split(", "))))


@pytest.mark.parametrize("release", sorted((FIXTURES / "public-names").iterdir()), ids=lambda path: path.stem)
def test_every_released_name_is_still_there_with_its_parameters(release):
    lines = [line for line in release.read_text().splitlines() if not line.startswith(OTHER_SYSTEM)]

    assert lines and {line: problem for line in lines if (problem := problem_with(line))} == {}


@pytest.mark.parametrize(
    "line",
    [
        "hermes_codex.text:no_such_function(text)",
        "hermes_codex.text:clip(limit, text)",
        "hermes_codex.text:clip(text)",
        "hermes_codex.text:clip(text, limit=)",
        "hermes_codex.text:clip(text, limit, *, more=)",
        "hermes_codex.text:clip(text, limit, *more)",
        "hermes_codex.runs.channels.wire:Wire.note(what, **fields)",
        "hermes_codex.state_dir:StateDir.no_such_attribute",
    ],
)
def test_a_broken_name_is_noticed(line):
    assert problem_with(line)
