"""Runs a read on the event loop while it stays brief, since a hop to a thread costs more than most reads do.

Code that is about to wait, write or take long says so. The read then starts again in a thread.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from sqlite3 import Connection
    from threading import Lock

P = ParamSpec("P")
T = TypeVar("T")

_ON_LOOP_SECONDS = 0.001
_STEPS_BETWEEN_LOOKS_AT_CLOCK = 1000
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class _NotBrief(BaseException):
    pass


async def promptly(read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`read` may be cut short and run again."""
    token = _deadline.set(time.monotonic() + _ON_LOOP_SECONDS)
    try:
        return read(*args, **kwargs)
    except _NotBrief:
        pass
    finally:
        _deadline.reset(token)
    return await asyncio.to_thread(read, *args, **kwargs)


def leave_loop() -> None:
    if _deadline.get():
        raise _NotBrief


def _is_overdue() -> bool:
    return bool((deadline := _deadline.get()) and time.monotonic() > deadline)


def leave_loop_if_overdue() -> None:
    if _is_overdue():
        raise _NotBrief


def stop_when_overdue(connection: Connection) -> None:
    """A query that is stopped raises `sqlite3.Error`. Answer that with `leave_loop_if_overdue`."""
    connection.set_progress_handler(_is_overdue, _STEPS_BETWEEN_LOOKS_AT_CLOCK)


@contextlib.contextmanager
def holding(lock: Lock) -> Iterator[None]:
    """Never waits for it on the loop."""
    if not lock.acquire(blocking=False):
        leave_loop()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
