"""Checks params against a pydantic core schema, and says which field is wrong."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


def _compiled_core() -> Any:
    """pydantic-core's compiled module alone. Its package would add a fifth to our start-up, all of it type hints."""
    name = "pydantic_core._pydantic_core"
    if name not in sys.modules:
        package = PathFinder.find_spec("pydantic_core")
        spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec and spec.loader, "pydantic is not installed"
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


_core = _compiled_core()


class Validator:
    __slots__ = ("_validate",)

    def __init__(self, schema: Any) -> None:
        self._validate = _core.SchemaValidator(schema).validate_python

    def __call__(self, value: Any) -> Any:
        try:
            return self._validate(value, strict=True)
        except _core.ValidationError as error:
            problems = error.errors(include_url=False, include_input=False)
            # Of a union's branches, the one that got furthest is the one that the client meant.
            raise RpcError("Invalid request: " + _describe(max(problems, key=lambda p: len(p["loc"])), value)) from None


def _field(problem: ErrorDetails, value: Any) -> str:
    """The problem's place in `value`. Its location also names the branches of unions, which clients never wrote."""
    field = ""
    for step in problem["loc"]:
        if isinstance(value, list) and isinstance(step, int):
            field, value = f"{field}[{step}]", value[step]
        elif isinstance(value, dict) and step in value:
            field, value = f"{field}.{step}", value[step]
    if problem["type"] == "missing":
        field = f"{field}.{problem['loc'][-1]}"
    return field.lstrip(".") or "params"


def _describe(problem: ErrorDetails, value: Any) -> str:
    field = _field(problem, value)
    match problem["type"]:
        case "missing":
            return f"missing field `{field}`"
        case "extra_forbidden":
            return f"unknown field `{field}`"
        case "string_pattern_mismatch" if problem["ctx"]["pattern"] == "^/":
            return f"invalid `{field}`: expected an absolute path"
        case _:
            return f"invalid `{field}`: {problem['msg'][:1].lower()}{problem['msg'][1:500]}"
