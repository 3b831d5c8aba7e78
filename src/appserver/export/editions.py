"""The protocol's definitions as each generator needs them. `make generate` stores them, since the types load slowly."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import orjson

Schema = dict[str, Any]

PATH = os.path.join(os.path.dirname(os.path.dirname(__file__)), "generated", "definitions.json")
REFERENCE = "#/definitions/"
# Hints for the TypeScript generator, which JSON Schema readers ignore.
TYPESCRIPT = "x-typescript"


class Edition(NamedTuple):
    language: Literal["json", "ts"]
    experimental: bool

    def __str__(self) -> str:
        return f"{self.language}{'+' * self.experimental}"


class Definition(NamedTuple):
    schema: Schema
    # It gets a JSON Schema file of its own.
    is_root: bool
    of_server_request: bool


Defined = dict[str, Definition]


def render(editions: Mapping[Edition, Defined]) -> bytes:
    """A line for each definition and each message. What editions share is stated once."""
    rows: dict[bytes, list[str]] = {}
    for edition, defined in editions.items():
        for name, definition in defined.items():
            rows.setdefault(orjson.dumps([name, *definition]), []).append(str(edition))
    text = b",\n".join(b"[%b,%b]" % (row, orjson.dumps(rows[row])) for row in sorted(rows))
    message = b'{"type":"object","properties":{"method":'
    return b"[\n%b\n]\n" % text.replace(message, b"\n" + message)


def stored(edition: Edition) -> Defined:
    with open(PATH, "rb") as file:
        rows, wanted = orjson.loads(file.read()), str(edition)
    return {name: Definition(*rest) for (name, *rest), editions in rows if wanted in editions}


def references(schema: Schema) -> Iterator[str]:
    """The names that `schema` itself refers to."""
    if "$ref" in schema:
        yield schema["$ref"].removeprefix(REFERENCE)
    choices = (*schema.get("anyOf", ()), *schema.get("oneOf", ()))
    for child in (
        *choices,
        *schema.get("properties", {}).values(),
        schema.get("items"),
        schema.get("additionalProperties"),
    ):
        if isinstance(child, dict):
            yield from references(child)
