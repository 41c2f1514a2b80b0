"""As much YAML as the stand-in Hermes needs: indented keys, lists of words, comments, and JSON as any value."""

import json
import re

_LINE = re.compile(r'( *)((?:"(?:[^"\\]|\\.)*"|[^#"]|(?<=\S)#)*?)(\s*#.*)?')
_BARE = re.compile(r"(?!true$|false$|null$)[A-Za-z$][\w${}./:-]*")


def parse(text, comments=None):
    """Raises ValueError. `comments` gets those above and beside each line, by the keys that lead to it."""
    lines, above = [], []
    for number, line in enumerate(text.splitlines(), 1):
        indent, code, comment = _LINE.fullmatch(line.rstrip()).groups("")
        if code:
            lines.append((len(indent), code, number, (above, comment)))
            above = []
        elif comment:
            above.append(line)
    comments = {} if comments is None else comments
    comments["end"] = (above, "")
    return _block(lines, (), comments) or {}


def dump(config, comments):
    return "".join(f"{line}\n" for line in (*_lines(config, (), comments), *comments.get("end", [()])[0]))


def _block(lines, path, comments):
    if not lines:
        return None
    if lines[0][1].startswith(("{", "[")):
        comments[path] = ([line for *_, (above, _) in lines for line in above], "")
        return json.loads("\n" * (lines[0][2] - 1) + "\n".join(line[1] for line in lines))
    if lines[0][1].startswith("- "):
        comments.update({(*path, _value(code[2:])): said for _, code, _, said in lines})
        return [_value(line[1][2:]) for line in lines]
    starts = [place for place, line in enumerate(lines) if line[0] == lines[0][0]]
    mapping = {}
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        _, code, number, said = lines[start]
        key, colon, rest = code.partition(":")
        if not colon or (rest and end > start + 1):
            raise json.JSONDecodeError("not a setting", "\n" * (number - 1), number - 1)
        mapping[key] = _value(rest.strip()) if rest else _block(lines[start + 1 : end], (*path, key), comments)
        comments[(*path, key)] = said
    return mapping


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _lines(holder, path, comments):
    indent = "  " * len(path)
    yield from () if path else comments.get((), [()])[0]
    for name in holder:
        above, beside = comments.get((*path, name), ((), ""))
        yield from above
        if isinstance(holder, list):
            yield f"{indent}- {_spelled(name)}{beside}"
        elif holder[name] and isinstance(holder[name], (dict, list)):
            yield f"{indent}{name}:{beside}"
            yield from _lines(holder[name], (*path, name), comments)
        else:
            yield f"{indent}{name}: {_spelled(holder[name])}{beside}"


def _spelled(value):
    return value if isinstance(value, str) and _BARE.fullmatch(value) else json.dumps(value, ensure_ascii=False)
