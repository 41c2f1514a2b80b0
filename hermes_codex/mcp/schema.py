"""Checks arguments against the schema that was published for them, so that each limit is written once."""

from __future__ import annotations

import re

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.jsonrpc import check_values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hermes_codex.base.files import Json


def object_schema(properties: Json, *required: str) -> Json:
    """Return the schema of an object. Each property is a string, an integer or an array of strings."""
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def text_schema(description: str, longest: int) -> Json:
    return {"type": "string", "minLength": 1, "maxLength": longest, "description": description}


def check_arguments(schema: Json, arguments: Json) -> Json:
    """Check the arguments and return them with defaults. Null counts as absent: models send it for "not given"."""
    check_values(arguments)
    rules = schema["properties"]
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        if name not in rules:
            raise InvalidParams(f"There is no argument {name[:80]!r}. The arguments are: {', '.join(rules)}.")
        if demand := _unmet_demand(rules[name], value):
            raise InvalidParams(f"The argument {name!r} must {demand}. Correct it and call again.")
    for name in schema["required"]:
        if name not in given:
            raise InvalidParams(f"The argument {name!r} is missing. Add it and call again.")
    return {name: rule["default"] for name, rule in rules.items() if "default" in rule} | given


def _unmet_demand(rule: Json, value: object) -> str:
    if type(value) is not {"string": str, "integer": int, "array": list}[rule["type"]]:
        return f"be of type {rule['type']}"
    if "enum" in rule and value not in rule["enum"]:
        return f"be one of: {', '.join(map(str, rule['enum']))}"
    if isinstance(value, list):
        return "" if all(isinstance(item, str) for item in value) else "hold only strings"
    if isinstance(value, str):
        return _unmet_text_demand(rule, value)
    return f"be at least {rule['minimum']:,}" if value < rule.get("minimum", value) else ""


def _unmet_text_demand(rule: Json, text: str) -> str:
    if rule.get("minLength") and not text.strip():
        return "not be empty"
    if len(text) > rule.get("maxLength", len(text)):
        return f"have at most {rule['maxLength']:,} characters, not {len(text):,}"
    return f"match {rule['pattern']}" if "pattern" in rule and not re.fullmatch(rule["pattern"], text) else ""
