"""The files under `memories/`: a note for each thread, and the summary that threads are shown."""

from __future__ import annotations

import contextlib
import os
import re
import shutil

from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime import files
from appserver.runtime.files import open_regular

MAX_FILE_CHARS = 1 << 20
# The user and Codex write to the summary too, so we change only what lies between these.
_BEGIN, _END = "<!-- appserver:begin -->", "<!-- appserver:end -->"
_OURS = re.compile(f"(?:\n\n)?{_BEGIN}.*?{_END}", re.DOTALL)


class Folder:
    def __init__(self, home: str) -> None:
        self.path = os.path.join(home, "memories")
        self.notes_path = os.path.join(self.path, "threads")
        self._summary_path = os.path.join(self.path, "memory_summary.md")

    def summary(self) -> str | None:
        return _read(self._summary_path).replace(f"{_BEGIN}\n", "").replace(_END, "").strip() or None

    def write_summary(self, text: str) -> None:
        try:
            with open(
                self._summary_path, encoding="utf-8", errors="surrogateescape", newline="", opener=open_regular
            ) as file:
                theirs = _OURS.sub("", file.read())
        except FileNotFoundError:
            theirs = ""
        if ours := text.replace(_BEGIN, "").replace(_END, "").strip():
            theirs = "\n\n".join(filter(None, (theirs, f"{_BEGIN}\n{ours}\n{_END}")))
        _write(self._summary_path, theirs)

    def noted(self) -> set[str]:
        """The ids of the threads that have a note."""
        try:
            return {name[:-3] for name in os.listdir(self.notes_path) if re.fullmatch(r"[0-9a-f-]{36}\.md", name)}
        except (FileNotFoundError, NotADirectoryError):
            return set()

    def note(self, thread_id: str) -> str:
        return _read(f"{self.notes_path}/{thread_id}.md")

    def write_note(self, thread_id: str, text: str | None) -> None:
        if text:
            _write(f"{self.notes_path}/{thread_id}.md", text)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self.notes_path}/{thread_id}.md")

    def clear(self) -> None:
        """Codex's second memory folder goes too."""
        roots = (self.path, f"{self.path}_v2")
        if link := next(filter(os.path.islink, roots), None):
            raise RpcError(f"refusing to clear symlinked memory root {link}", INTERNAL_ERROR)
        for root in filter(os.path.isdir, roots):
            shutil.rmtree(root)
            files.make_private_dirs(root)


def _read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace", opener=open_regular) as file:
        return file.read(MAX_FILE_CHARS)
    return ""


def _write(path: str, text: str) -> None:
    files.make_private_dirs(os.path.dirname(path))
    files.write_atomically(path, text.encode(errors="surrogateescape"), private=True)
