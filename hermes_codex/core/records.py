"""Dataclasses to JSON and back. Loading checks every type, so damage shows when a file is read, not later."""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from hermes_codex.base.words import from_parts, with_parts

T = TypeVar("T")


def dump(value: Any) -> Any:
    """Return a dataclass as JSON values, with the parts of the bridge's own texts beside them.

    Fields at their default are left out, which keeps records small.
    """
    return with_parts(_dump(value))


def _dump(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: _dump(content) for field, content in fields if content != _default(field)}
    if isinstance(value, (tuple, list)):
        return [_dump(item) for item in value]
    if isinstance(value, dict):
        return {name: _dump(item) for name, item in value.items()}
    return value


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def load(kind: type[T], value: object) -> T:
    """Return the `kind` that these JSON values describe. Raises ValueError for another shape.

    Unknown fields are ignored. A dataclass whose fields have changed gives a static method `migrated`, which turns
    the object that an earlier release stored into today's.
    """
    try:
        return cast(T, _load(kind, from_parts(value)))
    except TypeError as error:
        raise ValueError(f"not a {kind.__name__} record: {error}") from None


def _load(kind: Any, value: Any) -> Any:
    container, inner = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if container is types.UnionType:  # always `X | None`
        return None if value is None else _load(inner[0], value)
    if container in (tuple, list):
        return container(_load(inner[0], item) for item in _expect(value, list))
    if container is dict:
        return {name: _load(inner[1], item) for name, item in _expect(value, dict).items()}
    if container is not None:  # a Literal
        return value
    if dataclasses.is_dataclass(kind):
        fields = _field_types(cast(Any, kind))
        given = getattr(kind, "migrated", dict)(_expect(value, dict)).items()
        return cast(Any, kind)(**{name: _load(fields[name], item) for name, item in given if name in fields})
    if issubclass(kind, enum.Enum):
        return kind(value)
    return _expect(value, (int, float) if kind is float else kind)


def _expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"found {type(value).__name__} in the wrong place")
    return value


@functools.cache
def _field_types(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
