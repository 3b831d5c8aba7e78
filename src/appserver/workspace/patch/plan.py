"""Works out what a patch would do to the files, without changing any."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from appserver.workspace.patch import disk
from appserver.workspace.patch.diff import hunks_between, is_binary, readable
from appserver.workspace.patch.disk import File
from appserver.workspace.patch.edit import edited, new_file
from appserver.workspace.patch.syntax import Operation, PatchError, parse

if TYPE_CHECKING:
    from appserver.protocol.items import FileUpdateChange
    from appserver.workspace.sandbox.access import Access


class Plan:
    def __init__(self, text: str, cwd: str, access: Access | None) -> None:
        """Blocks. Raises PatchError or OSError."""
        if not os.path.isdir(cwd):
            raise PatchError(f"there is no folder {cwd}")
        self._cwd, self._access = cwd, access
        # By real path. None stands for no file.
        self.before: dict[str, File | None] = {}
        self.after: dict[str, File | None] = {}
        # From where to where, in order.
        self.moves: list[tuple[str, str]] = []
        self.changes: list[FileUpdateChange] = []
        self._summary: list[str] = []
        for operation in parse(text):
            {"add": self._add, "delete": self._delete, "update": self._update}[operation.kind](operation)
        self.changes.sort(key=lambda change: change["path"])

    def report(self) -> str:
        """What to say once it has been carried out."""
        lines = sorted(self._summary, key=lambda line: "AMD".index(line[0]))
        return "\n".join(["Success. Updated the following files:", *lines, ""])

    def _joined(self, path: str) -> str:
        """Taken as it stands, `~/x` would make a folder called `~`, which invites `rm -r ~`."""
        return os.path.join(self._cwd, os.path.expanduser(path) if path.startswith("~/") else path)

    def _entry(self, path: str) -> str:
        """The real path of the name itself, even when that is a link."""
        folder, name = os.path.split(self._joined(path))
        if name in ("", ".", ".."):
            raise PatchError(f"{path} names a folder")
        return os.path.join(os.path.realpath(folder), name)

    def _target(self, path: str) -> str:
        """Where the content is. A link that this patch has removed leads nowhere."""
        entry = self._entry(path)
        return entry if entry in self.after else os.path.realpath(entry)

    def _shown(self, path: str, real: str) -> str:
        """The user approves what they are shown, so a link must not hide where a change lands."""
        relative = os.path.relpath(given := os.path.normpath(self._joined(path)), self._cwd)
        direct = real == os.path.join(os.path.realpath(self._cwd), relative)
        return given if direct else readable(os.fsencode(real))

    def _current(self, real: str) -> File | None:
        if self._access and self._access.mode_in_any_case(real) == "deny":
            raise PatchError(f"the sandbox denies access to {real}")
        if real not in self.before:
            self.before[real] = disk.read(real)
        return self.after.get(real, self.before[real])

    def _existing(self, real: str, purpose: str) -> File:
        if file := self._current(real):
            return file
        raise PatchError(f"Failed to read file to {purpose} {real}: No such file or directory")

    def _add(self, operation: Operation) -> None:
        real, data = self._target(operation.path), new_file(operation.hunks)
        old, path = self._current(real), self._shown(operation.path, real)
        # Models rewrite a file by deleting it and adding it again, which should not change its mode.
        was = self.before[real]
        self.after[real] = (old or (was if was and not was.is_link else File(data)))._replace(data=data)
        self._summary.append(f"A {operation.path}")
        if old:
            # Shown as an update, so that the user sees what is overwritten.
            diff = hunks_between(old.data, data, context=1)
            self.changes.append({"path": path, "kind": {"type": "update", "move_path": None}, "diff": diff})
        else:
            self.changes.append({"path": path, "kind": {"type": "add"}, "diff": readable(data)})

    def _delete(self, operation: Operation) -> None:
        real = self._entry(operation.path)
        old, self.after[real] = self._existing(real, "delete"), None
        self._summary.append(f"D {operation.path}")
        path = self._shown(operation.path, real)
        content = f"[{len(old.data)} bytes that are not text]" if is_binary(old.data) else readable(old.data)
        self.changes.append({"path": path, "kind": {"type": "delete"}, "diff": content})

    def _update(self, operation: Operation) -> None:
        real, source = self._target(operation.path), self._entry(operation.path)
        old, moved_to = self._existing(real, "update"), None
        new = old._replace(data=edited(old.data, operation.hunks, real)) if operation.hunks else old
        diff = hunks_between(old.data, new.data, context=1)
        if operation.move_to and (destination := self._entry(operation.move_to)) != source:
            if self._current(destination):
                raise PatchError(
                    f"cannot move {operation.path} onto {operation.move_to}, which exists; delete it first"
                )
            self._current(real := source)
            self.after[destination], self.after[source] = new, None
            self.moves.append((source, destination))
            moved_to = self._shown(operation.move_to, destination)
            diff += f"\n\nMoved to: {moved_to}"
        else:
            self.after[real] = new
        self._summary.append(f"M {operation.move_to or operation.path}")
        path = self._shown(operation.path, real)
        self.changes.append({"path": path, "kind": {"type": "update", "move_path": moved_to}, "diff": diff})
