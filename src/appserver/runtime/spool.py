"""A buffer for a message that may grow very large."""

from __future__ import annotations

import contextlib
import io
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mmap import mmap

Bytes = bytes | memoryview
# Up to this size, glibc uses freed memory again, which is quicker than any fresh page.
_LARGE_BYTES = 1 << 25


class Spool:
    """Gives its bytes up without a copy. Touching fresh memory costs more than filling it, except in huge pages."""

    def __init__(self) -> None:
        self._store: io.BytesIO | mmap = io.BytesIO()
        self._room = _LARGE_BYTES

    def write(self, data: bytes) -> None:
        self.reserve(len(data))
        self._store.write(data)

    def reserve(self, more: int) -> None:
        if sys.platform == "linux" and (size := self._store.tell() + more) > self._room:
            import mmap

            self._room = (size // _LARGE_BYTES + 2) * _LARGE_BYTES
            if isinstance(self._store, mmap.mmap):
                self._store.resize(self._room)
            else:
                begun, self._store = self._store, mmap.mmap(-1, self._room, mmap.MAP_PRIVATE)
                # A kernel may be built without them.
                with contextlib.suppress(OSError):
                    self._store.madvise(mmap.MADV_HUGEPAGE)
                self._store.write(begun.getbuffer())

    def finish(self) -> Bytes:
        store = self._store
        return store.getvalue() if isinstance(store, io.BytesIO) else memoryview(store)[: store.tell()]
