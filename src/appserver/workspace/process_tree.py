"""Kills processes with all that they started. The reaper runs this file alone, so it imports nothing of ours."""

import contextlib
import os
import signal
import sys

MARK = "APPSERVER_PROCESS"


def kill(leaders: list[int], mark: str | None) -> None:
    """Kills the sessions of `leaders`, whatever carries a mark that begins with `mark`, and their descendants."""
    doomed: set[int] = set()
    # A stopped process cannot fork, and its children keep their parent, so the search comes to an end.
    while sys.platform == "linux" and (found := _members(leaders, mark, doomed)):
        doomed |= found
        _signal(list(found), signal.SIGSTOP)
    _signal([*doomed, *(-leader for leader in leaders)], signal.SIGKILL)


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _members(leaders: list[int], mark: str | None, known: set[int]) -> set[int]:
    found: set[int] = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if pid in known:
            continue
        with contextlib.suppress(OSError, ValueError):
            _state, parent, _group, session = _read(pid, "stat").rpartition(b")")[2].split(maxsplit=4)[:4]
            related = int(session) in leaders or int(parent) in known or int(parent) in found
            if related or (mark and f"{MARK}={mark}".encode() in _read(pid, "environ")):
                found.add(pid)
    return found


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.readall()


if __name__ == "__main__":
    words = sys.argv[1:]
    kill([int(word) for word in words if word.isdigit()], next((word for word in words if not word.isdigit()), None))
