"""Cursors that count from the start of a list."""

from typing import TypeVar

from appserver.protocol.errors import RpcError

T = TypeVar("T")


def page(items: list[T], cursor: str | None, limit: int | None, name: str) -> tuple[list[T], str | None]:
    """One page of a list that is in memory, and the cursor of the next. `name` is the plural of what it lists."""
    if cursor is not None and not (cursor.isdecimal() and len(cursor) < 20):
        raise RpcError(f"invalid cursor: {cursor}")
    if (start := int(cursor or 0)) > len(items):
        raise RpcError(f"cursor {start} exceeds total {name} {len(items)}")
    end = len(items) if limit is None else start + max(limit, 1)
    return items[start:end], str(end) if end < len(items) else None
