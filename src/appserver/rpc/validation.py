"""Checks params against a pydantic core schema, and says which field is wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaValidator, ValidationError

from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Validator:
    __slots__ = ("_validate",)

    def __init__(self, schema: Any) -> None:
        self._validate = SchemaValidator(schema).validate_python

    def __call__(self, value: Any) -> Any:
        try:
            return self._validate(value, strict=True)
        except ValidationError as error:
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
