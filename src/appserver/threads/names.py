"""Threads' names. Codex and we both append them to `session_index.jsonl`, so the latest wins, whoever gave it."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import orjson

from appserver.runtime import log
from appserver.runtime.clock import iso_time, now_ms
from appserver.runtime.files import Stamp, locked, open_regular, stamp, write_atomically
from appserver.threads.promptly import leave_loop

if TYPE_CHECKING:
    from appserver.runtime.app import App

MAX_NAME_CHARS = 10_000


class Names:
    """All of it blocks."""

    def __init__(self, app: App) -> None:
        self._path = f"{app.home}/session_index.jsonl"
        self._known: tuple[Stamp, dict[str, str]] = None, {}

    def all(self) -> dict[str, str]:
        """Empty while the file cannot be read, since that must hide no thread."""
        if (current := stamp(self._path)) != self._known[0]:
            leave_loop()
            try:
                self._known = current, {thread_id: name for _, thread_id, name in self._lines() if thread_id}
            except OSError as error:
                log.warning("threads are shown without their names", cause=str(error))
                return {}
        return self._known[1]

    def set(self, thread_id: str, name: str) -> None:
        line = orjson.dumps({"id": thread_id, "thread_name": name, "updated_at": iso_time(now_ms())}) + b"\n"
        with locked(f"{self._path}.lock"), open(self._path, "ab+", opener=open_regular) as file:
            is_torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" + line if is_torn else line)
            file.flush()
            os.fsync(file.fileno())

    def remove(self, thread_ids: Collection[str]) -> None:
        if not self.all().keys().isdisjoint(thread_ids):
            with locked(f"{self._path}.lock"):
                write_atomically(
                    self._path, b"".join(line for line, owner, _ in self._lines() if owner not in thread_ids)
                )

    def _lines(self) -> Iterator[tuple[bytes, str | None, str]]:
        if not os.path.exists(self._path):
            return
        with open(self._path, "rb", opener=open_regular) as file:
            for line in file:
                try:
                    entry = orjson.loads(line)
                    yield line, entry["id"].lower(), entry["thread_name"].strip()
                except (ValueError, LookupError, TypeError, AttributeError):
                    yield line, None, ""
