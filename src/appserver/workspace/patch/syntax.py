"""Reads a patch, alone or inside a shell script. No I/O."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from appserver.workspace.script import plain_commands

_BEGIN, _END, _END_OF_FILE, _MOVE = "*** Begin Patch", "*** End Patch", "*** End of File", "*** Move to:"
_HEADERS: dict[str, Literal["add", "delete", "update"]] = {
    "*** Add File": "add",
    "*** Delete File": "delete",
    "*** Update File": "update",
}
_HEREDOC = r"""(?s)\s*((?:cd [^\n&]+&&\s*)?apply_?patch)[ \t]*<<-?[ \t]*(['"]?)(\w+)\2[ \t]*\r?\n(.*)\n\3\s*"""


class PatchError(Exception):
    """The patch cannot be read or applied. The message is for the model."""


class Hunk(NamedTuple):
    # Lines to find first, each below the one before.
    anchors: list[str]
    # Each is " ", "-" or "+", and then the line's text. A blank line that lacks its mark is "".
    rows: list[str]
    at_end: bool = False
    # Whether its `@@` line gave line numbers, as in a unified diff. Models get these wrong, so they are not used.
    numbered: bool = False


class Operation(NamedTuple):
    kind: Literal["add", "delete", "update"]
    path: str
    hunks: list[Hunk]
    move_to: str | None = None


class ShellPatch(NamedTuple):
    folder: str
    text: str


def in_script(script: str) -> ShellPatch | None:
    """The patch of a script that does nothing but hand one to `apply_patch`, perhaps after a `cd`."""
    if _BEGIN not in script:
        return None
    heredoc = re.fullmatch(_HEREDOC, script)
    if heredoc and f"\n{heredoc[3]}\n" in heredoc[4]:
        return None
    commands = plain_commands(heredoc[1] if heredoc else script)
    if heredoc and commands:
        commands[-1].append(heredoc[4])
    match commands:
        case [["apply_patch" | "applypatch", text]]:
            return ShellPatch("", text)
        case [["cd", folder], ["apply_patch" | "applypatch", text]]:
            return ShellPatch(folder, text)
    return None


def parse(text: str) -> list[Operation]:
    lines = [line.removesuffix("\r") for line in text.removeprefix("\ufeff").strip().split("\n")]
    if len(lines) > 3 and lines[0].startswith("<<") and lines[-1].strip() == lines[0].strip("<-'\" "):
        lines = lines[1:-1]
    if lines[0].strip() != _BEGIN:
        raise PatchError(f"invalid patch: The first line of the patch must be '{_BEGIN}'")
    if len(lines) < 2 or lines[-1].strip() != _END:
        raise PatchError(f"invalid patch: The last line of the patch must be '{_END}'")
    operations: list[Operation] = []
    for number, line in enumerate(lines[1:-1], start=2):
        try:
            _take(operations, line)
        except PatchError as error:
            raise PatchError(f"invalid hunk at line {number}, {error}") from None
    if not operations:
        raise PatchError("invalid patch: it changes no file")
    for operation in operations:
        hunks = operation.hunks
        if operation.kind == "update" and not (all(hunk.rows for hunk in hunks) and (hunks or operation.move_to)):
            raise PatchError(f"invalid patch: a change to {operation.path} is empty")
    return operations


def _take(operations: list[Operation], line: str) -> None:
    current = operations[-1] if operations else None
    # In an update, a line that begins with a space is the file's own text, whatever it looks like.
    header, colon, path = (line if current and current.kind == "update" else line.lstrip()).partition(":")
    if colon and header in _HEADERS:
        operations.append(Operation(_HEADERS[header], _path(path), []))
    elif current and current.kind == "update":
        _take_update(operations, line)
    elif current and current.kind == "add" and (line.startswith("+") or not line):
        if not current.hunks:
            current.hunks.append(Hunk([], []))
        current.hunks[0].rows.append(line)
    elif line.strip():
        expected = "a line that begins with '+', or " if current and current.kind == "add" else ""
        raise PatchError(f"'{line[:200]}' is not {expected}one of {', '.join(f'{each}: PATH' for each in _HEADERS)}")


def _take_update(operations: list[Operation], line: str) -> None:
    hunks = operations[-1].hunks
    if line.startswith(_MOVE) and not hunks:
        operations[-1] = operations[-1]._replace(move_to=_path(line.removeprefix(_MOVE)))
    elif line.rstrip() == _END_OF_FILE and hunks:
        hunks[-1] = hunks[-1]._replace(at_end=True)
    elif line.startswith("@@"):
        if not hunks or hunks[-1].rows:
            hunks.append(Hunk([], []))
        if re.match(r"-\d+(,\d+)? \+\d+(,\d+)? @@", anchor := line[2:].removeprefix(" ")):
            hunks[-1] = hunks[-1]._replace(numbered=True)
        elif anchor.strip():
            hunks[-1].anchors.append(anchor)
    elif line[:1] in (" ", "-", "+"):
        if not hunks or hunks[-1].at_end:
            hunks.append(Hunk([], []))
        hunks[-1].rows.append(line)
    elif line:
        raise PatchError(f"'{line[:200]}' must begin with ' ' (unchanged), '-' (removed), '+' (added) or '@@'")
    elif hunks and hunks[-1].rows and not hunks[-1].at_end:
        hunks[-1].rows.append("")


def _path(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise PatchError("the path is empty or holds a NUL")
    return text.strip()
