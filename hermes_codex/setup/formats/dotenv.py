"""Reads and edits the text of a `.env` file. Hermes's own command would take a secret as an argument."""

from __future__ import annotations

import re
from collections.abc import Mapping

_LINE = r"(?:^|(?<=[\ufeff\r]))[ \t]*(?:export[ \t]+)?({name})[ \t]*=[^\r\n]*"


def loaded(text: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables as Hermes loads them: `${NAME}` and `${NAME:-DEFAULT}` see earlier lines, then `environ`."""
    values: dict[str, str] = {}

    def expanded(reference: re.Match[str]) -> str:
        return values.get(reference[1], environ.get(reference[1], reference[2] or ""))

    for line in re.finditer(_LINE.format(name=r"\w+"), text, re.MULTILINE):
        values[line[1]] = re.sub(r"\$\{([^}:]*)(?::-([^}]*))?\}", expanded, value_of(line[0], line[1]))
    return values


def line_of(text: str, name: str) -> str:
    """Return the line that sets a variable, or "". If there are several, the last one counts."""
    return found[0] if (found := _last(text, name)) else ""


def value_of(text: str, name: str) -> str:
    value = line_of(text, name).partition("=")[2].strip()
    if quoted := re.match(r"""(["'])((?:\\.|.)*?)\1""", value):
        return re.sub(rf"\\([\\{quoted[1]}])", r"\1", quoted[2])
    return re.sub(r"\s+#.*", "", value)


def assignment(name: str, value: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return f"{name}={value}" if re.fullmatch(r"[\w.,+/=-]*", value) else f'{name}="{escaped}"'


def with_line(text: str, name: str, line: str) -> str:
    """Return the text with `line` as the variable's line. A blank `line` removes the variable."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if found := _last(text, name):
        rest = text[found.end() :]
        return text[: found.start()] + (line + rest if line else rest.removeprefix("\r").removeprefix("\n"))
    is_open = text.strip("\ufeff") != "" and not text.endswith("\n")
    return text + (newline if is_open else "") + line + newline if line else text


def _last(text: str, name: str) -> re.Match[str] | None:
    pattern = _LINE.format(name=re.escape(name))
    return next(reversed(list(re.finditer(pattern, text, re.MULTILINE))), None)
