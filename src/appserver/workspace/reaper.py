"""Cleans up after commands: their processes, and the sandbox's placeholders.

When the server dies, this file is run alone to do the same, so it imports nothing of ours.
"""

import contextlib
import fcntl
import os
import select
import signal
import stat
import sys
from collections.abc import Callable

MARK = "APPSERVER_PROCESS"


def kill(leaders: list[int], marks: list[str], pipe: str | None = None) -> set[int]:
    """Kills the sessions of `leaders`, whatever carries a mark that begins with one of `marks`, and their descendants.

    Likewise whatever writes its output to the pipe whose inode is `pipe`. This looks at every process of the machine.
    """
    doomed = _kill_all(lambda known: _members(leaders, marks, pipe, known))
    _signal([-leader for leader in leaders], signal.SIGKILL)
    return doomed


def kill_family(pid: int) -> None:
    """Kills a process and the descendants that still have a parent, looking at no others."""
    _kill_all(lambda known: {pid}.union(*map(_children, known)) - known)


def _kill_all(find_more: Callable[[set[int]], set[int]]) -> set[int]:
    doomed: set[int] = set()
    if sys.platform == "linux":
        # A stopped process cannot fork, and its children keep their parent, so the search comes to an end.
        while found := find_more(doomed):
            doomed |= found
            _signal(list(found), signal.SIGSTOP)
    _signal(list(doomed), signal.SIGKILL)
    return doomed


def _children(pid: int) -> set[int]:
    found: set[int] = set()
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found.update(map(int, _read(pid, f"task/{thread}/children").split()))
    return found


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _members(leaders: list[int], marks: list[str], pipe: str | None, known: set[int]) -> set[int]:
    variables = [f"{MARK}={mark}".encode() for mark in marks]
    found: set[int] = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if pid in known:
            continue
        with contextlib.suppress(OSError, ValueError):
            # Most are the kernel's threads, which have no session. Whatever we start makes itself one at once.
            if not (pipe or os.getsid(pid)):
                continue
            _state, parent, _group, session = _read(pid, "stat").rpartition(b")")[2].split(maxsplit=4)[:4]
            related = int(session) in leaders or int(parent) in known or int(parent) in found
            related = related or bool(marks and any(map(_read(pid, "environ").__contains__, variables)))
            if related or (pipe and os.readlink(f"/proc/{pid}/fd/1") == f"pipe:[{pipe}]"):
                found.add(pid)
    return found


def _read(pid: int, name: str) -> bytes:
    """`open` would double the system calls, and each takes the interpreter from the event loop again."""
    descriptor, pieces = os.open(f"/proc/{pid}/{name}", os.O_RDONLY), []
    try:
        while piece := os.read(descriptor, 1 << 16):
            pieces.append(piece)
    finally:
        os.close(descriptor)
    return b"".join(pieces)


def remove_placeholder(path: str, descriptor: int, made_by_us: bool = False) -> None:
    """Leaves it while another sandbox holds it. Closes `descriptor`, which is the open folder."""
    with contextlib.suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        status = os.fstat(descriptor)
        if (made_by_us or status.st_mode & stat.S_ISVTX) and os.path.samestat(status, os.lstat(path)):
            os.rmdir(path)
    os.close(descriptor)


def describe(leaders: list[int], mark: str, placeholders: list[str], pipe: int | None) -> str:
    """The arguments with which to run this file. They survive a shell's splitting into words."""
    paths = (f"path={os.fsencode(path).hex()}" for path in placeholders)
    optional = (f"{kind}={value}" for kind, value in (("mark", mark), ("pipe", pipe)) if value)
    return " ".join([*(f"pid={pid}" for pid in leaders), *optional, *paths])


def _main(arguments: list[str]) -> None:
    def values(kind: str) -> list[str]:
        return [argument.removeprefix(kind) for argument in arguments if argument.startswith(kind)]

    for pid in kill([*map(int, values("pid="))], values("mark="), next(iter(values("pipe=")), None)):
        with contextlib.suppress(OSError):
            select.select([pidfd := os.pidfd_open(pid)], [], [], 5)
            os.close(pidfd)
    for path in (os.fsdecode(bytes.fromhex(value)) for value in sorted(values("path="), reverse=True)):
        with contextlib.suppress(OSError):
            remove_placeholder(path, os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))


if __name__ == "__main__":
    _main(sys.argv[1:])
