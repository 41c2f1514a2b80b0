"""Picks out the files that decide what a check runs: tests, their configuration, and the scripts behind its command."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable

_TESTS = re.compile(
    r"""(?x)
    (^|/)(tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|e2e|[\w-]+[-_]tests|tests[-_][\w-]+)/
    | (^|/)(tests?([-_][^/]*)?|[^/]*[-_.](tests?|spec))\.(py|[cm]?[jt]sx?|go|rs|rb|php|exs|dart|lua|c|cc|cpp|sh|bats)$
    | (Tests?|Spec)\.(java|kt|scala|cs|swift|php)$ | \.(snap|ambr|golden|feature)$
    """
)
_CONFIGURATION = re.compile(
    r"""(?xi)
    conftest\.py | \.?pytest\.(ini|toml) | (tox|mypy)\.ini | (pyproject|tox|uv|\.?ruff|nextest|bunfig)\.toml | setup\.cfg
    | noxfile\.py | \.coveragerc | \.flake8 | (site|user)customize\.py | .*\.pth | entry_points\.txt
    | package\.json | deno\.jsonc? | \.(npm|yarn|mocha|nyc|tap|c8|babel|eslint)rc(\..*)? | \.eslintignore | mocha\.opts
    | (jest|vitest|vite|ava|karma|playwright|cypress|babel|eslint|nyc)\.(config|conf|setup|workspace)\..* | setupTests\..*
    | tsconfig.*\.json | (gnu)?makefile | .*\.mk | \.?justfile | taskfile\.ya?ml | rakefile | \.rspec | phpunit\.xml.*
    | cargo\.toml | go\.work | pom\.xml | (build|settings)\.gradle(\.kts)? | cmakelists\.txt
    """
)
_TOOL_FOLDERS = re.compile(r"(^|/)(\.cargo|node_modules|site-packages)/")
_RUNNERS = ("pytest", "_pytest", "unittest", "pluggy")  # a module of the project's by such a name would replace one
_SCRIPTS = re.compile(r"(?i)(^|/)(package\.json|(gnu)?makefile|\.?justfile|tox\.ini|[^/.]+|[^/]*\.(sh|bash|ps1|cmd|bat|mk))$")
_RUNS_FILES = {"npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "bun": "package.json"}
_RUNS_FILES |= {"make": "Makefile", "just": "justfile", "tox": "tox.ini"}
_WORD = re.compile(r"[\w./@-]+")
# The file that a command starts, as opposed to one that it only reads, as a linter reads the code.
_STARTED = re.compile(
    r"""(?xm)
    (?: (?:^|[;&|(]|:\ *") [\s@]* (?:\w+=\S*\ +)*
      | \b(?:(?:ba|z)?sh|source|python[\d.]*|node|tsx|ruby|perl|pwsh|run|exec)\ +(?:-[\w-]+\ +)*
      | (?<!\S)(?:-c|-p|-r|--config|--require|--import)[\ =] )
    ([\w./@-]+)
    """
)
_DEPTH = 4


def deciding_among(changed: Collection[str], command: str, text_of: Callable[[str], str]) -> list[str]:
    """Return those of the changed paths that decide what `command` runs.

    Paths are relative to the folder in which it runs. `text_of` gives a file's text from before any change, or "".
    """
    started = _started_by(command, text_of)
    return sorted(path for path in changed if path in started or _decides_by_name(path))


def _decides_by_name(path: str) -> bool:
    replaces_a_runner = re.split(r"[/.]", path.removeprefix("src/"))[0] in _RUNNERS
    is_configuration = _CONFIGURATION.fullmatch(posixpath.basename(path)) or _TOOL_FOLDERS.search(path)
    return bool(_TESTS.search(path) or is_configuration or replaces_a_runner)


def _started_by(command: str, text_of: Callable[[str], str]) -> set[str]:
    """Return the files that a command starts, and those that such scripts start in turn."""
    found: set[str] = set()
    texts = [command]
    for _ in range(_DEPTH):
        new = {path for text in texts for path in _named_in(text)} - found
        found |= new
        texts = [_without_entry_points(text_of(path)) for path in new if _SCRIPTS.search(path)]
    return found


def _named_in(text: str) -> Iterable[str]:
    names = [*_STARTED.findall(text), *(_RUNS_FILES[word] for word in _WORD.findall(text) if word in _RUNS_FILES)]
    folders = ["", *re.findall(r"\bcd +([\w./-]+)", text)]
    for name in names:
        for spelled in (name, f"{name}.js", f"{name.replace('.', '/')}.py"):
            yield from (posixpath.normpath(posixpath.join(place, spelled)) for place in folders)


def _without_entry_points(text: str) -> str:
    """Return only the scripts of a package.json, whose other fields name the code under test. Other text stays."""
    scripts = re.search(r'"scripts"\s*:\s*\{((?:[^}"]|"(?:[^"\\]|\\.)*")*)\}', text)
    return scripts[1] if scripts else "" if text.lstrip().startswith("{") else text
