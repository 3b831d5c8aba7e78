"""Builds validators ahead of time, since building them from the types would triple the start-up."""

from __future__ import annotations

from collections.abc import Iterator
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import orjson
from pydantic import TypeAdapter
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

from appserver.export.declarations import Declaration, declarations
from appserver.protocol.fields import Gated
from appserver.protocol.notifications import NOTIFICATIONS
from appserver.protocol.server_requests import SERVER_REQUESTS
from appserver.rpc.catalog import ANSWER_PREFIX, EXPERIMENTAL_NOTIFICATIONS


def render() -> bytes:
    entries: dict[str, Any] = {each.method.name: method_entry(each) for each in declarations()}
    entries |= {ANSWER_PREFIX + name: {"schema": core_schema(types[1])} for name, types in SERVER_REQUESTS.items()}
    entries[EXPERIMENTAL_NOTIFICATIONS] = [
        name for name, kind in NOTIFICATIONS.items() if get_origin(kind) is Annotated
    ]
    return b"".join(name.encode() + b"\t" + orjson.dumps(entry) + b"\n" for name, entry in entries.items())


def method_entry(declaration: Declaration) -> dict[str, Any]:
    method, params, _ = declaration
    return {
        "module": method.handler.__module__,
        "response": getattr(declaration.response, "__name__", None),
        "gates": [(path, gate.reason or f"{method.name}.{'.'.join(path)}") for path, gate in _gates(params, ())],
        "schema": {"type": "any"} if params is NoneType else core_schema(params),
    }


def _gates(kind: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Gated]]:
    if isinstance(kind, Gated):
        yield path, kind
    elif isinstance(kind, TypeAliasType):
        yield from _gates(kind.__value__, path)
    elif is_typeddict(kind):
        for name, field in get_type_hints(kind, include_extras=True).items():
            yield from _gates(field, (*path, name))
    elif get_origin(kind) not in (list, dict):
        for argument in get_args(kind):
            yield from _gates(argument, path)


def core_schema(kind: Any) -> Any:
    schema: Any = TypeAdapter(kind).core_schema
    definitions = {each["ref"]: each for each in schema.get("definitions", ())}
    return _Simplifier(definitions)(schema)


class _Simplifier:
    """Turns a core schema into plain JSON that is the same on every run."""

    def __init__(self, definitions: dict[str, Any]) -> None:
        self._definitions = definitions

    def __call__(self, node: Any) -> Any:
        node = {key: value for key, value in node.items() if key not in ("cls", "metadata", "serialization")}
        if config := node.pop("config", None):
            node["extra_behavior"] = config.get("extra_fields_behavior", "ignore")
        for key in ("ref", "schema_ref"):
            if key in node:
                # What follows the colon is a memory address.
                node[key] = node[key].partition(":")[0]
        for key in ("schema", "items_schema", "keys_schema", "values_schema"):
            if key in node:
                node[key] = self(node[key])
        match node["type"]:
            case "typed-dict":
                node["fields"] = {name: self(field) for name, field in node["fields"].items()}
            case "definitions":
                node["definitions"] = sorted(map(self, node["definitions"]), key=lambda each: each["ref"])
            case "default":
                node["copy_default"] = isinstance(node.get("default"), list | dict)
            case "union":
                return self._union(node)
        return node

    def _union(self, node: dict[str, Any]) -> dict[str, Any]:
        choices = node.pop("choices")
        tags = [self._tag(choice) for choice in choices]
        if None in tags or len(set(tags)) < len(tags):
            return node | {"choices": [self(choice) for choice in choices]}
        by_tag = {tag: self(choice) for tag, choice in zip(tags, choices, strict=True)}
        return node | {"type": "tagged-union", "discriminator": "type", "choices": by_tag}

    def _tag(self, node: Any) -> str | None:
        """The one value that `type` has in every object that `node` accepts."""
        node = self._definitions.get(node.get("schema_ref"), node)
        if node["type"] == "union":
            tags = {self._tag(choice) for choice in node["choices"]}
            return tags.pop() if len(tags) == 1 else None
        expected = node.get("fields", {}).get("type", {}).get("schema", {}).get("expected", ())
        return expected[0] if len(expected) == 1 else None
