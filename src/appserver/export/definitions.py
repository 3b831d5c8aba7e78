"""Describes wire types as JSON Schema. A field with a `default` is one that we always send."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic.alias_generators import to_snake
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, get_original_bases, get_type_hints, is_typeddict

from appserver.export.editions import REFERENCE, TYPESCRIPT, Schema
from appserver.protocol.fields import EXPERIMENTAL, TypeScript

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_BOUNDS = {"ge": "minimum", "lt": "exclusiveMaximum", "min_length": "minLength"}
_EXTRAS = {"forbid": False, "allow": True}
_origin: Callable[[Any], object] = get_origin


class Definitions:
    def __init__(self, experimental: bool) -> None:
        self.experimental = experimental
        self.named: dict[str, Schema] = {}
        self._kinds: dict[str, Any] = {}

    def describe(self, kind: Any) -> Schema:
        """Named types come back as references, and are kept in `named`."""
        origin, arguments = _origin(kind), get_args(kind)
        if is_typeddict(kind) or isinstance(kind, TypeAliasType):
            return self._refer(kind)
        if origin in (Required, NotRequired):
            return self.describe(arguments[0])
        if origin is Annotated:
            return self.describe(arguments[0]) | _constraints(arguments[1:])
        if origin in (Union, UnionType) and Any in arguments:
            return {}
        if origin in (Union, UnionType):
            return self._union([member for member in arguments if self.includes(member)])
        if origin is Literal:
            return {"type": _SCALARS[type(arguments[0])], "enum": list(arguments)}
        if origin is list:
            return {"type": "array", "items": self.describe(arguments[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": self.describe(arguments[1])}
        if kind is Any:
            return {}
        if kind is None or kind in _SCALARS:
            return {"type": _SCALARS[kind or NoneType]}
        raise TypeError(f"{kind!r} is not a wire type: use TypedDict, list, dict, Literal, a union or a JSON scalar")

    def includes(self, kind: Any) -> bool:
        while _origin(kind) in (Required, NotRequired):
            (kind,) = get_args(kind)
        marks = getattr(kind, "__metadata__", ())
        return not any(type(mark) is SkipJsonSchema for mark in marks) and (
            self.experimental or EXPERIMENTAL not in marks
        )

    def _refer(self, kind: Any) -> Schema:
        name = kind.__name__
        if name not in self._kinds:
            self._kinds[name] = kind
            self.named[name] = self._object(kind) if is_typeddict(kind) else self.describe(kind.__value__)
        elif self._kinds[name] is not kind:
            raise TypeError(f"two wire types are named {name}")
        return {"$ref": REFERENCE + name}

    def _object(self, kind: Any, without: Iterable[str] = ()) -> Schema:
        properties, required = {}, []
        for name, field in get_type_hints(kind, include_extras=True).items():
            if name not in without and self.includes(field):
                described = self.describe(field)
                # Postponed annotations hide `Required` and `NotRequired` from `__optional_keys__`.
                optional = _origin(field) is NotRequired or name in kind.__optional_keys__
                if (_origin(field) is Required or not optional) and "default" not in described:
                    required.append(_published(name, described))
                properties[_published(name, described)] = described
        schema: Schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        if (extra := getattr(kind, "__pydantic_config__", {}).get("extra")) in _EXTRAS:
            schema["additionalProperties"] = _EXTRAS[extra]
        return schema | ({"description": kind.__doc__} if kind.__doc__ else {})

    def _union(self, members: list[Any], inherited: frozenset[Any] = frozenset()) -> Schema:
        """Fields that all members inherit from one base are stated once, beside the choice."""
        shared = set.intersection(*map(_bases, members)) - inherited
        if not shared:
            return {"anyOf": [self._member(member, inherited) for member in members]}
        base = max(shared, key=lambda each: len(each.__annotations__))
        choices = [self._member(member, inherited | shared) for member in members]
        return self._object(base, _fields(inherited)) | {"anyOf": choices}

    def _member(self, kind: Any, inherited: frozenset[Any]) -> Schema:
        if not inherited:
            return self.describe(kind)
        if isinstance(kind, TypeAliasType):
            return self._union(list(get_args(kind.__value__)), inherited)
        return self._object(get_args(kind)[0] if _origin(kind) is Annotated else kind, _fields(inherited))


def _published(name: str, field: Schema) -> str:
    return to_snake(name) if field.get(TYPESCRIPT) == "camel case" else name


def _fields(kinds: Iterable[Any]) -> set[str]:
    return {name for kind in kinds for name in kind.__annotations__}


def _bases(kind: Any) -> set[Any]:
    if isinstance(kind, TypeAliasType) and _origin(kind.__value__) in (Union, UnionType):
        return set.intersection(*map(_bases, get_args(kind.__value__)))
    if _origin(kind) is Annotated:
        return _bases(get_args(kind)[0])
    if not is_typeddict(kind):
        return set()
    return {above for base in get_original_bases(kind) if is_typeddict(base) for above in {base} | _bases(base)}


def _constraints(annotations: Iterable[Any]) -> Schema:
    schema: Schema = {}
    for annotation in annotations:
        if isinstance(annotation, TypeScript):
            schema[TYPESCRIPT] = annotation.hint
        elif isinstance(annotation, FieldInfo):
            if not annotation.is_required():
                schema["default"] = annotation.default
            for limit in annotation.metadata:
                schema |= {word: getattr(limit, name) for name, word in _BOUNDS.items() if hasattr(limit, name)}
    return schema
