"""What projects, sections and attachments have in common: checked text, pages, and an order that the user sets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import orjson

from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.threads.paging import page_size

T = TypeVar("T")

MAX_NAME_BYTES = 4096
_GAP = 1 << 20


def invalid(message: str) -> RpcError:
    return RpcError(message, INVALID_PARAMS)


def checked(text: str, label: str, limit: int = MAX_NAME_BYTES) -> str:
    if not text.strip():
        raise invalid(f"{label} must not be empty")
    if len(text.encode()) > limit:
        raise invalid(f"{label} must not exceed {limit} bytes")
    return text


def page(
    entries: Iterable[T], key: Callable[[T], tuple[int, str]], params: Mapping[str, Any], order: str
) -> tuple[list[T], str | None]:
    """A cursor is the last key of its page, so it stays good while entries come and go."""
    remaining, size = sorted(entries, key=key), page_size(params)
    if (cursor := params.get("cursor")) is not None:
        try:
            named, rank, last = orjson.loads(cursor)
        except (ValueError, TypeError):
            named = None
        if named != order or type(rank) is not int or type(last) is not str:
            raise invalid("invalid pagination cursor")
        remaining = [entry for entry in remaining if key(entry) > (rank, last)]
    shown = remaining[:size]
    return shown, orjson.dumps([order, *key(shown[-1])]).decode() if remaining[size:] else None


def placed(positions: Mapping[str, int], moved: str, before: str | None) -> dict[str, int]:
    """The positions that change when `moved` goes before another, or last. Mostly that is just its own."""
    others = sorted((each for each in positions if each != moved), key=lambda each: (positions[each], each))
    at = others.index(before) if before else len(others)
    low = positions[others[at - 1]] if at else 0
    high = positions[before] if before else low + 2 * _GAP
    if high - low > 1:
        return {moved: (low + high) // 2}
    return {each: index * _GAP for index, each in enumerate([*others[:at], moved, *others[at:]], 1)}
