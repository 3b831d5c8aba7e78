"""The wire spells names in camelCase, and rollouts in snake_case."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

Json = dict[str, Any]


@lru_cache(1024)
def snake(name: str) -> str:
    return "".join(f"_{char.lower()}" if char.isupper() else char for char in name)


@lru_cache(1024)
def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first[:1].lower() + first[1:] + "".join(word.capitalize() for word in rest)


def snake_keys(value: Mapping[str, Any]) -> Json:
    return {snake(key): each for key, each in value.items()}


def camel_keys(value: Mapping[str, Any]) -> Json:
    return {camel(key): each for key, each in value.items()}


def difference(exact: Mapping[str, Any], read_back: Mapping[str, Any]) -> Json:
    """What Codex's form of a value loses. It is stored beside that form, so what is read equals what was written."""
    return {key: value for key, value in exact.items() if key not in read_back or read_back[key] != value}


def uri_of(path: str) -> str:
    from urllib.parse import quote

    return f"file://{quote(path)}"


def path_of(uri: str) -> str:
    from urllib.parse import unquote

    return unquote(uri.removeprefix("file://")) if uri.startswith("file://") else uri
