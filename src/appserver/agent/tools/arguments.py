"""Typed reads of what a model passed to a tool."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from appserver.agent.tool import ToolError

T = TypeVar("T", str, bool, list[Any], dict[str, Any])
_KINDS = {str: "a string", bool: "true or false", list: "a list", dict: "an object"}


def _wrong(name: str, expected: str) -> ToolError:
    return ToolError(f"failed to parse function arguments: `{name}` must be {expected}")


def optional(arguments: Mapping[str, Any], name: str, default: T) -> T:
    """The value must have the type of `default`."""
    value = arguments.get(name)
    if value is None:
        return default
    if not isinstance(value, type(default)) or (isinstance(value, str) and "\0" in value and name != "chars"):
        raise _wrong(name, _KINDS[type(default)] + (" without NUL" if isinstance(default, str) else ""))
    return value


def required_text(arguments: Mapping[str, Any], name: str) -> str:
    if value := optional(arguments, name, ""):
        return value
    raise _wrong(name, "a string that is not empty")


def texts(arguments: Mapping[str, Any], name: str) -> list[str]:
    values: list[Any] = optional(arguments, name, [])
    if not all(isinstance(value, str) and "\0" not in value for value in values):
        raise _wrong(name, "a list of strings")
    return values


def clamped(arguments: Mapping[str, Any], name: str, default: int, least: int, most: int) -> int:
    value = arguments.get(name)
    try:
        return max(least, min(most, default if value is None else int(value)))
    except (TypeError, ValueError):
        raise _wrong(name, "a number") from None
