"""Nested tables, as TOML gives them. Nothing here changes its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

Table = dict[str, Any]
KeyPath = tuple[str, ...]

_STEP = r'"(?:[^"\\]|\\.)+"|[^."]+'


def merge(base: Table, over: Table) -> Table:
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        merged[key] = merge(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged


def lookup(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def replaced(table: Table, path: Sequence[str], value: Any) -> Table:
    """`table` with `value` at `path`. None removes the key."""
    key, below = path[0], table.get(path[0])
    if len(path) > 1:
        if value is None and not isinstance(below, dict):
            return table
        value = replaced(below if isinstance(below, dict) else {}, path[1:], value)
    return {name: each for name, each in {**table, key: value}.items() if each is not None}


def without_nulls(value: Any) -> Any:
    """JSON's null means that a key is unset, which TOML says by leaving it out."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def split_key(dotted: str) -> KeyPath:
    """The steps of `plugins."a.b".enabled`."""
    if not dotted.strip():
        raise ValueError("keyPath must not be empty")
    if not re.fullmatch(rf"(?:{_STEP})(?:\.(?:{_STEP}))*", dotted):
        raise ValueError(f"keyPath segments must not be empty, and their quotes must be closed: {dotted}")
    return tuple(re.sub(r"\\(.)", r"\1", step[1:-1]) if step[0] == '"' else step for step in re.findall(_STEP, dotted))


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def children(value: Table | list[Any]) -> Table:
    return value if isinstance(value, dict) else {str(at): each for at, each in enumerate(value)}


def leaves(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(value, dict | list):
        for key, each in children(value).items():
            yield from leaves(each, (*path, key))
    else:
        yield path
