"""Picks out the files that decide what a check runs: tests, their configuration, and the scripts behind its command."""

from __future__ import annotations

import contextlib
import itertools
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

_TESTS = re.compile(
    r"""(?x)
    (^|/)(tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|e2e|[\w-]+[-_]tests|tests[-_][\w-]+)/
    | (^|/)(tests?([-_][^/]*)?|[^/]*[-_.](tests?|spec))\.(py|[cm]?[jt]sx?|go|rs|rb|php|exs|dart|lua|c|cc|cpp|sh|bats)$
    | (Tests?|Spec)\.(java|kt|scala|cs|swift|php)$ | \.(snap|ambr|golden|feature)$
    """
)
_CONFIGURATION = re.compile(
    r"""(?xi)
    conftest\.py | \.?pytest\.(ini|toml) | (tox|mypy)\.ini | (pyproject|tox|uv|\.?ruff|nextest|bunfig)\.toml
    | setup\.cfg | noxfile\.py | \.coveragerc | \.flake8 | (site|user)customize\.py | .*\.pth | entry_points\.txt
    | package\.json | deno\.jsonc? | \.(npm|yarn|mocha|nyc|tap|c8|babel|eslint)rc(\..*)?
    | \.eslintignore | mocha\.opts
    | (jest|vitest|vite|ava|karma|playwright|cypress|babel|eslint|nyc)\.(config|conf|setup|workspace)\..*
    | setupTests\..* | tsconfig.*\.json
    | (gnu)?makefile | .*\.mk | \.?justfile | taskfile\.ya?ml | rakefile | \.rspec | phpunit\.xml.*
    | cargo\.toml | go\.work | pom\.xml | (build|settings)\.gradle(\.kts)? | cmakelists\.txt
    """
)
_TOOL_FOLDERS = re.compile(r"(^|/)(\.cargo|node_modules|site-packages)/")
_RUNNERS = ("pytest", "_pytest", "unittest", "pluggy")  # a module of the project's by such a name would replace one
_SCRIPTS = re.compile(
    r"(?i)(^|/)(package\.json|(gnu)?makefile|\.?justfile|tox\.ini|[^/.]+|[^/]*\.(sh|bash|ps1|cmd|bat|mk))$"
)
_RUNS_FILES = {"npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "bun": "package.json"}
_RUNS_FILES |= {"make": "Makefile", "just": "justfile", "tox": "tox.ini"}
# Programs that start what follows them. Any other, such as a linter, only reads the files that it is given.
_LAUNCHER = re.compile(
    r"(python|pypy|py|node|ruby|perl)[\d.]*|(ba|z)?sh|source|\.|pwsh|tsx|deno|pytest|tape?|mocha|nyc|c8|coverage"
    r"|uvx?|npx|poetry|run|exec|env|time(out)?|\w+=.*|\d+"
)
_TAKES_A_FILE = ("-c", "-p", "-r", "--config", "--require", "--import")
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
        new = {path for text in texts for path in _named_in(text, ["", *re.findall(r"\bcd +([\w./-]+)", text)])} - found
        found |= new
        texts = [_without_entry_points(text_of(path)) for path in new if _SCRIPTS.search(path)]
    return found


def _named_in(text: str, folders: Iterable[str]) -> Iterator[str]:
    for command in re.split(r"[;&|()\n]+", text):
        for name in _started_in([word.strip("\"'@") for word in re.findall(r'"[^"\s]*[/\\][^"]*"|\S+', command)]):
            for spelled in (name, f"{name}.js", f"{name.replace('.', '/')}.py", _RUNS_FILES.get(name, name)):
                yield from (posixpath.normpath(posixpath.join(place, spelled)) for place in folders)


def _started_in(words: Sequence[str]) -> Iterator[str]:
    """Yield the words of one simple command that may name a file which it runs or takes its settings from."""
    is_started = False
    for before, word in itertools.pairwise(["", *words]):
        if before in _TAKES_A_FILE or word.partition("=")[0] in _TAKES_A_FILE:
            yield word.rpartition("=")[2]
        elif not (is_started or word.startswith("-")):
            is_started = not _LAUNCHER.fullmatch(posixpath.basename(word.replace("\\", "/")).removesuffix(".exe"))
            yield word.replace("\\", "/")


def _without_entry_points(text: str) -> str:
    """Return only the scripts of a package.json, whose other fields name the code under test. Other text stays."""
    if not text.lstrip().startswith("{"):
        return text
    with contextlib.suppress(ValueError, AttributeError, TypeError):
        return "\n".join(json.loads(text).get("scripts", {}).values())
    return ""
