"""Carries the comments of one YAML text over to a rewritten form of it."""

from __future__ import annotations

from collections import Counter

from hermes_codex.setup.formats.yaml_scan import Place, YamlEntry, indent_of, scan


def comments_in(text: str) -> Counter[str]:
    entries, ending = scan(text)
    lines = [*(line for entry in entries for line in (*entry.above, entry.beside)), *ending]
    return Counter(line.strip() for line in lines if line.strip())


def with_comments(rewritten: str, earlier: str) -> str:
    """Return `rewritten`, with the comments and blank lines of `earlier` in place of its own.

    Each stays with its entry. If that is gone, it goes above the nearest entry that held it, or else to the end.
    """
    entries, (sources, ending) = scan(rewritten)[0], scan(earlier)
    by_place: dict[Place, YamlEntry] = {}
    for entry in entries:
        entry.above, entry.beside = [], ""
        for length in range(1, len(entry.place) + 1):
            by_place.setdefault(entry.place[:length], entry)
    heading: list[str] = []
    if sources:
        heading, sources[0].above = sources[0].above, []
    homeless: list[str] = []
    for source in sources:
        places = (source.place[:length] for length in range(len(source.place), 0, -1))
        if place := next((place for place in places if place in by_place), None):
            _attach(source, by_place[place], is_same=place == source.place)
        else:
            (heading if source is sources[0] else homeless).extend(_as_lines(source, 0))
    newline = "\r\n" if "\r\n" in rewritten else "\n"
    return "".join(line + newline for line in heading + _lines_of(entries, homeless + ending))


def _attach(source: YamlEntry, target: YamlEntry, *, is_same: bool) -> None:
    if not is_same:
        target.above += _as_lines(source, target.indent)
        return
    target.above += [_indented(line, indent_of(line) + target.indent - source.indent) for line in source.above]
    if (len(target.lines) == 1 or target.is_block) and not target.beside:
        target.beside = source.beside
    elif source.beside:
        target.above.append(_indented(source.beside, target.indent))


def _as_lines(source: YamlEntry, indent: int) -> list[str]:
    return [_indented(line, indent) for line in (*source.above, source.beside) if line.strip()]


def _lines_of(entries: list[YamlEntry], ending: list[str]) -> list[str]:
    lines: list[str] = []
    previous = None
    for entry in entries:
        lines += _kept_out_of(previous, entry.above, entry.indent)
        first, *others = entry.lines
        lines += [first + entry.beside, *others]
        previous = entry
    return lines + _kept_out_of(previous, ending, 0)


def _kept_out_of(previous: YamlEntry | None, comments: list[str], indent: int) -> list[str]:
    """Return comment lines, indented so that a block of text before them does not take them in."""
    if previous is None or not previous.is_block:
        return comments
    takes_blank_lines = "+" in previous.lines[0].split()[-1]
    return [_indented(line, indent) for line in comments if line.strip() or not takes_blank_lines]


def _indented(line: str, indent: int) -> str:
    return " " * indent + line.lstrip() if line.strip() else ""
