"""What a system's source of file events has to offer."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol


class Spot(NamedTuple):
    path: str
    # The one entry whose coming and going matters. With None, every change at or directly inside `path` does.
    entry: str | None = None
    # Whether the folders below it are spots too.
    in_tree: bool = False


# Takes an inode's key, the entry that changed ("" for the inode itself), and whether something came or went.
# Without a key, it says that events were lost.
Report = Callable[[Hashable | None, str, bool], None]


class Source(Protocol):
    def add(self, spot: Spot) -> Hashable | None:
        """The key of the inode that the spot leads to now, or None if it is out of reach."""

    def remove(self, key: Hashable) -> None: ...

    def commit(self) -> None:
        """Puts into effect what was added and removed."""

    def close(self) -> None: ...
