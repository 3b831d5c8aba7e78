"""What projects, sections and attachments have in common: checked text, pages, and an order that the user sets."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any

import orjson

from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.threads.paging import page_size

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


def page(keys: Iterable[tuple[int, str]], params: Mapping[str, Any], order: str) -> tuple[list[str], str | None]:
    """Takes ranks with ids, and gives ids. A cursor is its page's last key, so it stays good as entries come and go."""
    remaining, size = sorted(keys), page_size(params)
    if (cursor := params.get("cursor")) is not None:
        try:
            named, rank, last = orjson.loads(cursor)
        except (ValueError, TypeError):
            named = None
        if named != order or type(rank) is not int or type(last) is not str:
            raise invalid("invalid pagination cursor")
        remaining = remaining[bisect_right(remaining, (rank, last)) :]
    shown = remaining[:size]
    return [each for _, each in shown], orjson.dumps([order, *shown[-1]]).decode() if remaining[size:] else None


def in_order(positions: Mapping[str, int]) -> list[str]:
    return sorted(sorted(positions), key=positions.__getitem__)


def last_place(positions: Iterable[int]) -> int:
    return max(positions, default=0) + _GAP


def placed(positions: Mapping[str, int], moved: str, before: str | None) -> dict[str, int]:
    """The positions that change when `moved` goes before another, or last. Mostly that is just its own."""
    if not before:
        return {moved: last_place(positions.values())}
    others = [each for each in in_order(positions) if each != moved]
    at = others.index(before)
    low, high = positions[others[at - 1]] if at else 0, positions[before]
    if high - low > 1:
        return {moved: (low + high) // 2}
    return {each: index * _GAP for index, each in enumerate([*others[:at], moved, *others[at:]], 1)}
