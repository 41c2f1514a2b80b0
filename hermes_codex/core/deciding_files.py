"""Picks out the files that decide what a check runs: tests, their configuration, and the scripts behind its command."""

from __future__ import annotations

import contextlib
import itertools
import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator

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
_SCRIPTS = re.compile(r"(?i)(^|/)(\.justfile|tox\.ini|[^/.]+|[^/]*\.(sh|bash|ps1|cmd|bat|mk))$")
_RUNS_FILES = {"npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "bun": "package.json"}
_RUNS_FILES |= {"make": "Makefile", "just": "justfile", "tox": "tox.ini"}
# Programs that only read or write the files that they are given, which are then the code under test.
_READER = re.compile(
    r"ruff|mypy|pyright|pylint|flake8|black|isort|py_compile|compileall|eslint|prettier|tsc|shellcheck|go(fmt)?|cargo"
    r"|g?cc|g\+\+|clang|rustc|javac|cat|e?grep|rg|test|diff|cmp|wc|head|tail|ls|echo|printf|rm|touch|cp|mv|sed|awk|jq"
)
_TAKES_A_FILE = ("-c", "-p", "-r", "--config", "--require", "--import")
_FOLDER_OF_CHECKS = re.compile(r"(?i)(.*[/_-])?(checks?|ci|qa|verif\w+|suites?)")
_STARTS_A_PROGRAM = re.compile(r".*\b(subprocess|system|popen|run_path|spawn\w*|exec\w*|fork)[.(].*", re.IGNORECASE)
_DEPTH = 4


def deciding_among(changed: Collection[str], command: str, text_of: Callable[[str], str]) -> list[str]:
    """Return those of the changed paths that decide what `command` runs.

    Paths are relative to the folder in which it runs. `text_of` gives a file's text from before any change, or "".
    """
    started = _started_by(command, lambda path: text_of(path) or ("\n" if path in changed else ""))
    folders = tuple(
        f"{posixpath.normpath(word)}/" for word in command.split() if _FOLDER_OF_CHECKS.fullmatch(word.rstrip("/"))
    )
    return sorted(path for path in changed if path in started or path.startswith(folders) or _decides_by_name(path))


def _decides_by_name(path: str) -> bool:
    replaces_a_runner = re.split(r"[/.]", path.removeprefix("src/"))[0] in _RUNNERS
    is_configuration = _CONFIGURATION.fullmatch(posixpath.basename(path)) or _TOOL_FOLDERS.search(path)
    return bool(_TESTS.search(path) or is_configuration or replaces_a_runner)


def _started_by(command: str, text_of: Callable[[str], str]) -> set[str]:
    """Return the files that a command starts, and those that such scripts start in turn."""
    found: set[str] = set()
    scripts = {"": command}
    for _ in range(_DEPTH):
        new = {path for name, text in scripts.items() for path in _named_in(name, text, text_of)} - found
        found |= new
        scripts = {path: _commands_in(path, text_of(path)) for path in new}
    return found


def _named_in(script: str, text: str, text_of: Callable[[str], str]) -> Iterator[str]:
    """Yield the first file that each of a script's commands names, and any that it takes its settings from."""
    folders = {"", posixpath.dirname(script), *re.findall(r"\bcd +([\w./-]+)", text)}
    text = re.sub(r""""?(\$\([^()]*\)|\$\{?\w+\}?)"?/""", "./", text)  # such as "$(dirname "$0")/"
    for command in re.split(r"[;&|()\n]+", text):
        words, is_started = re.findall(r"[\w./+-]+", command.replace("\\", "/").replace("[ ", "test ")), False
        for before, word in itertools.pairwise(["", *words]):
            if before in _TAKES_A_FILE or not is_started:
                files = [path for path in _files_meant_by(word, folders) if text_of(path)]
                is_reader = _READER.fullmatch(posixpath.basename(word)) and before in ("", "-m", "run", "npx", "exec")
                is_started |= before not in _TAKES_A_FILE and bool(is_reader or (files and word not in _RUNS_FILES))
                yield from files


def _files_meant_by(word: str, folders: Iterable[str]) -> set[str]:
    module = word.replace(".", "/")
    names = (word, f"{word}.js", f"{module}.py", f"{module}/__main__.py", _RUNS_FILES.get(word, word))
    paths = {posixpath.normpath(posixpath.join(folder, name)) for folder in folders for name in names}
    return {path for path in paths if not posixpath.isabs(path)}


def _commands_in(path: str, text: str) -> str:
    """Return the parts of a file that start programs. Its other parts may name the code under test."""
    if posixpath.basename(path) == "package.json":
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            return "\n".join(json.loads(text).get("scripts", {}).values())
        return ""
    return text if _SCRIPTS.search(path) else "\n".join(line[0] for line in _STARTS_A_PROGRAM.finditer(text))
