"""Finds a method's handler and validator without importing any other.

`make generate` writes the catalog: one line of `name <tab> JSON` for each method, and for each answer that we expect.
"""

from __future__ import annotations

import importlib
import os
from functools import cache
from inspect import iscoroutinefunction
from typing import Any

import orjson

from appserver.protocol.errors import RpcError
from appserver.rpc.methods import DECLARED, Method
from appserver.rpc.validation import Validator

PATH = os.path.join(os.path.dirname(os.path.dirname(__file__)), "generated", "catalog.tsv")
ANSWER_PREFIX = "answer to "
EXPERIMENTAL_NOTIFICATIONS = "experimental notifications"


class Route:
    __slots__ = ("gates", "handler", "inline", "method", "validate")

    def __init__(self, method: Method, entry: dict[str, Any]) -> None:
        self.method, self.handler = method, method.handler
        self.inline = not iscoroutinefunction(method.handler)
        self.validate = Validator(entry["schema"])
        self.gates: list[tuple[list[str], str]] = entry["gates"]


@cache
def _lines() -> dict[bytes, bytes]:
    with open(PATH, "rb") as file:
        return dict(line.split(b"\t", 1) for line in file)


def entry(name: str) -> Any:
    line = _lines().get(name.encode())
    return orjson.loads(line) if line else None


@cache
def route(name: str) -> Route:
    found = None if " " in name else entry(name)
    if found is None:
        raise RpcError(f"Invalid request: unknown variant `{name[:200]}`, expected a method of the app-server protocol")
    importlib.import_module(found["module"])
    return Route(DECLARED[name], found)


@cache
def answer_validator(name: str) -> Validator:
    return Validator(entry(ANSWER_PREFIX + name)["schema"])
