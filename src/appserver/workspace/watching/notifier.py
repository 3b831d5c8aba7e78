"""Shares one source of file events among all watches."""

from __future__ import annotations

import asyncio
import sys
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.workspace.watching.source import Report, Source, Spot

# Takes the spot, the entry that changed ("" for the spot itself), and whether something came or went.
Listener = Callable[["Spot", str, bool], None]
# A large tree is added in steps, between which requests are served.
_SPOTS_AT_ONCE = 64


def _open_source(loop: asyncio.AbstractEventLoop, report: Report) -> Source:
    if sys.platform == "linux":
        from appserver.workspace.watching.inotify import Inotify as Native
    else:
        from appserver.workspace.watching.portable import Portable as Native
    return Native(loop, report)


class Notifier:
    def __init__(self, _app: App) -> None:
        self._opening = asyncio.Lock()
        self._source: Source | None = None
        self._held: dict[Listener, set[tuple[Hashable, Spot]]] = {}
        # By inode, then by entry.
        self._listeners: dict[Hashable, dict[str | None, set[tuple[Listener, Spot]]]] = {}

    async def open(self) -> None:
        async with self._opening:
            if self._source is None:
                self._source = await asyncio.to_thread(_open_source, asyncio.get_running_loop(), self._report)

    async def listen(self, listener: Listener, spots: Iterable[Spot]) -> None:
        """Replaces the listener's spots. A spot stays with the inode that its path leads to now."""
        held, new = self._held.setdefault(listener, set()), set()
        for count, spot in enumerate(spots, 1):
            if self._source and (key := self._source.add(spot)):
                new.add((key, spot))
                held.add((key, spot))
                self._listeners.setdefault(key, {}).setdefault(_folded(spot.entry), set()).add((listener, spot))
            if not count % _SPOTS_AT_ONCE:
                await asyncio.sleep(0)
        self._held[listener] = new
        self._drop(listener, held - new)

    def forget(self, listener: Listener) -> None:
        self._drop(listener, self._held.pop(listener, ()))

    def _drop(self, listener: Listener, held: Iterable[tuple[Hashable, Spot]]) -> None:
        if (source := self._source) is None:
            return
        for key, spot in held:
            by_entry, entry = self._listeners[key], _folded(spot.entry)
            by_entry[entry].remove((listener, spot))
            if not by_entry[entry]:
                del by_entry[entry]
            if not by_entry:
                del self._listeners[key]
                source.remove(key)
        source.commit()

    def _report(self, key: Hashable | None, name: str, replaced: bool) -> None:
        if key is None:
            told = [(listener, spot) for listener, held in self._held.items() for _, spot in held]
        else:
            by_entry = self._listeners.get(key, {})
            told = [*by_entry.get(None, ()), *(by_entry.get(_folded(name), ()) if replaced else ())]
        for listener, spot in told:
            listener(spot, name, replaced)

    async def aclose(self) -> None:
        if source := self._source:
            self._source = None
            source.close()


def _folded(entry: str | None) -> str | None:
    """Some file systems take another case or form of accents for the same name. A look too many does no harm."""
    return entry and unicodedata.normalize("NFD", entry).casefold()
