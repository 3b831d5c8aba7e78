"""Unified diffs, and the sum of several patches in git's format. No I/O."""

from __future__ import annotations

import hashlib
import io
import os
import re
import stat
from collections.abc import Mapping, Sequence

from appserver.workspace.patch.disk import File
from appserver.workspace.patch.matching import LineMatcher


def readable(data: bytes) -> str:
    return data.decode(errors="replace")


def is_binary(data: bytes) -> bool:
    """By git's test."""
    return b"\0" in data[:8000]


def hunks_between(old: bytes, new: bytes, context: int) -> str:
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    rows: list[bytes] = []
    for group in LineMatcher(before, after).get_grouped_opcodes(context):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        spans = _span(old_start, old_end - old_start), _span(new_start, new_end - new_start)
        rows.append(b"@@ -%s +%s @@\n" % spans)
        for tag, old_from, old_to, new_from, new_to in group:
            rows += ((b" " if tag == "equal" else b"-") + line for line in before[old_from:old_to])
            if tag != "equal":
                rows += (b"+" + line for line in after[new_from:new_to])
    return readable(b"".join(row if row.endswith(b"\n") else row + b"\n\\ No newline at end of file\n" for row in rows))


def _span(start: int, size: int) -> bytes:
    return b"%d" % (start + 1) if size == 1 else b"%d,%d" % (start + bool(size), size)


class RunningDiff:
    """From each file as the first patch found it to the same file as the last one left it."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._first: dict[str, File | None] = {}
        self._last: dict[str, File | None] = {}
        self._origins: dict[str, str] = {}
        self._sections: dict[tuple[str, str, File | None, File | None], str] = {}

    def add(
        self, before: Mapping[str, File | None], after: Mapping[str, File | None], moves: Sequence[tuple[str, str]]
    ) -> str:
        """Takes in one more patch, and gives the whole diff."""
        for path, file in after.items():
            self._first.setdefault(path, before[path])
            self._last[path] = file
        for source, destination in moves:
            self._origins[destination] = self._origins.pop(source, source)
        first, last = self._first, self._last
        renamed = {
            old: new
            for new, old in self._origins.items()
            if first[old] and not last[old] and last[new] and not first[new]
        }
        pairs = [(path, renamed.get(path, path)) for path in sorted(last.keys() - renamed.values())]
        keys = [(old, new, first[old], last[new]) for old, new in pairs]
        self._sections = {key: self._sections.get(key) or self._section(*key) for key in keys}
        return "".join(self._sections.values())

    def _section(self, old_path: str, new_path: str, old: File | None, new: File | None) -> str:
        if old_path == new_path and (old and old.data) == (new and new.data):
            return ""
        left, right = self._name("a/", old_path), self._name("b/", new_path)
        lines = [f"diff --git {left} {right}"]
        if old is None or new is None:
            lines.append(f"{'deleted' if old else 'new'} file mode {_git_mode(old or new)}")
        elif old_path != new_path:
            lines += [f"rename from {self._name('', old_path)}", f"rename to {self._name('', new_path)}"]
        lines.append(f"index {_blob_id(old)}..{_blob_id(new)}")
        if old and not new and is_binary(old.data):
            return "\n".join([*lines, f"Binary files {left} and /dev/null differ\n"])
        if hunks := hunks_between(old.data if old else b"", new.data if new else b"", context=3):
            lines += [f"--- {left if old else '/dev/null'}", f"+++ {right if new else '/dev/null'}"]
        return "\n".join([*lines, hunks])

    def _name(self, side: str, path: str) -> str:
        name = side + readable(os.fsencode(path.removeprefix(f"{self._root}/")))
        escaped = re.sub(r'[\x00-\x1f"\\]', lambda char: f"\\{ord(char[0]):03o}", name)
        return name if escaped == name else f'"{escaped}"'


def _git_mode(file: File | None) -> str:
    mode = (file and file.mode) or 0
    return "120000" if stat.S_ISLNK(mode) else "100755" if mode & stat.S_IXUSR else "100644"


def _blob_id(file: File | None) -> str:
    if file is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(file.data), file.data), usedforsecurity=False).hexdigest()
