"""Changes the text of a TOML file as little as new values allow."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from appserver.config.settings import version_of
from appserver.config.tables import KeyPath, Table, lookup, replaced
from appserver.protocol.errors import INTERNAL_ERROR, RpcError

Change = tuple[KeyPath, Any]


def rewritten(text: str, old: Table, new: Table) -> str:
    bom, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    crlf = 0 < text.count("\n") == text.count("\r\n")
    text = text.replace("\r\n", "\n") if crlf else text
    text += "\n" if text and not text.endswith("\n") else ""
    changes = list(_changes(old, new, ()))
    if (result := _attempt(text, changes, new)) is None:
        result = text
        for path, value in changes:
            old = replaced(old, path, value)
            result = _insist(result, path, old)
    return bom + (result.replace("\n", "\r\n") if crlf else result)


def _same(one: Any, other: Any) -> bool:
    # To Python, 1, 1.0 and true are equal.
    return bool(one == other) and version_of({"": one}) == version_of({"": other})


def _changes(old: Table, new: Table, path: KeyPath) -> Iterator[Change]:
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            yield from _changes(old[key], value, (*path, key))
        elif not _same(old.get(key), value):
            yield (*path, key), value
    yield from (((*path, key), None) for key in old if key not in new)


def _insist(text: str, path: KeyPath, wanted: Table) -> str:
    """In some layouts, such as a table spread over the file, tomlkit misplaces a key. Its table is then rewritten."""
    attempts = [[(path, lookup(wanted, path))]]
    attempts += ([(path[:end], None), (path[:end], lookup(wanted, path[:end]))] for end in range(len(path), 0, -1))
    for changes in attempts:
        if (result := _attempt(text, changes, wanted)) is not None:
            return result
    raise RpcError(
        f"failed to persist config.toml: `{path[0]}` is laid out in a way that cannot be edited", INTERNAL_ERROR
    )


def _attempt(text: str, changes: list[Change], wanted: Table) -> str | None:
    """The new text, if a second parser agrees that it says what is `wanted`."""
    try:
        document = tomlkit.parse(text)
        for path, value in changes:
            node: Any = document
            for key in path[:-1]:
                node = node[key]
            if value is None:
                del node[path[-1]]
            else:
                node[path[-1]] = _inline(value) if isinstance(node, InlineTable) else value
        result = document.as_string()
        return result if version_of(tomllib.loads(result)) == version_of(wanted) else None
    except (TOMLKitError, ValueError, LookupError):
        return None


def _inline(value: Any) -> Any:
    holder = tomlkit.array()
    holder.append(value)
    return holder[0]
