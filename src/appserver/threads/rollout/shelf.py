"""Where a home's rollouts are. Only names are looked at, so this needs no index. All of it blocks."""

from __future__ import annotations

import os
import re
import time
from typing import TYPE_CHECKING, NamedTuple

from appserver.threads.promptly import leave_loop, leave_loop_if_overdue

if TYPE_CHECKING:
    from appserver.runtime.app import App

_ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"rollout-.*?-({_ID})(?:_({_ID}))?\.jsonl(?:\.zst)?")
# A folder may change again without its time changing: within a tick of the kernel's clock, which is 10 ms at most,
# or within two seconds on a file system that keeps no fractions.
_SECOND_NS, _SETTLED_NS, _SETTLED_COARSE_NS = 1_000_000_000, 50_000_000, 2_000_000_000
_BRIEF_LISTING_CHARS = 1 << 15


class Name(NamedTuple):
    thread_id: str
    # Codex's revert goes on in a new file, named with a second id. The greatest is the thread's current one.
    revision: str

    @property
    def rollout_id(self) -> str:
        """What a fork points at."""
        return self.revision or self.thread_id


def name_of(path: str) -> Name | None:
    found = _NAME.fullmatch(path.rpartition("/")[2])
    return Name(found[1], found[2] or "") if found else None


def listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


class Shelf:
    def __init__(self, app: App) -> None:
        self.active, self.archive = f"{app.home}/sessions", f"{app.home}/archived_sessions"
        # Holds an empty file for each deleted thread whose rollout a fork still needs.
        self.tombstones = f"{app.home}/appserver/deleted-v1"
        # Holds an empty `<id>.archived` or `<id>.active` for each thread that is so wherever its rollout lies.
        self.marks = f"{app.home}/appserver/archive-v1"
        self.lineage_lock = f"{app.home}/appserver/lineage.lock"
        self._names: dict[str, tuple[int, str]] = {}

    def folders(self) -> dict[str, int]:
        """Each folder of rollouts or marks, with the time of its last change, or 0 if that is too recent to trust."""
        level, paths = [self.active], [self.active, self.archive, self.marks]
        for _ in ("year", "month", "day"):
            level = [f"{folder}/{name}" for folder in level for name in listing(folder) if name.isdigit()]
        folders, now = {}, time.time_ns()
        for path in paths + level:
            leave_loop_if_overdue()
            try:
                changed = os.stat(path).st_mtime_ns
            except OSError:
                continue
            is_settled = now - changed > (_SETTLED_NS if changed % _SECOND_NS else _SETTLED_COARSE_NS)
            folders[path] = changed if is_settled else 0
        return folders

    def files_of(self, any_id: str) -> list[tuple[Name, str]]:
        """The files with this thread id or revision in their names, the current one last."""
        found = []
        for folder, changed in self.folders().items():
            known, names = self._names.get(folder, (0, ""))
            if not changed or changed != known:
                if folder not in self._names or len(names) > _BRIEF_LISTING_CHARS:
                    leave_loop()
                names = "/".join(listing(folder))
                self._names[folder] = changed, names
            if any_id in names:
                paths = [f"{folder}/{each}" for each in names.split("/") if any_id in each]
                found += [(name, path) for path in paths if (name := name_of(path)) and any_id in name]
        return sorted(found, key=lambda each: (each[0].revision, not each[1].endswith(".zst"), each[1]))

    def current(self, thread_id: str) -> str | None:
        paths = [path for name, path in self.files_of(thread_id) if name.thread_id == thread_id]
        return paths[-1] if paths and not self.is_deleted(thread_id) else None

    def base(self, rollout_id: str) -> str | None:
        paths = [path for name, path in self.files_of(rollout_id) if name.rollout_id == rollout_id]
        return paths[-1] if paths else None

    def holds(self, path: str) -> bool:
        return path.startswith((f"{self.active}/", f"{self.archive}/"))

    def lies_in_archive(self, path: str) -> bool:
        return path.startswith(f"{self.archive}/")

    def is_archived(self, path: str) -> bool:
        lies_there, name = self.lies_in_archive(path), name_of(path)
        return lies_there != bool(name and os.path.exists(self.mark(name.thread_id, archived=not lies_there)))

    def mark(self, thread_id: str, *, archived: bool) -> str:
        return f"{self.marks}/{thread_id}.{'archived' if archived else 'active'}"

    def is_deleted(self, thread_id: str) -> bool:
        return os.path.exists(f"{self.tombstones}/{thread_id}")
