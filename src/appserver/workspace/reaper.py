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

MARK = "APPSERVER_PROCESS"


def kill(leaders: list[int], mark: str | None, pipe: str | None = None) -> set[int]:
    """Kills the sessions of `leaders`, whatever carries a mark that begins with `mark`, and their descendants.

    Likewise whatever writes its output to the pipe whose inode is `pipe`.
    """
    doomed: set[int] = set()
    # A stopped process cannot fork, and its children keep their parent, so the search comes to an end.
    while sys.platform == "linux" and (found := _members(leaders, mark, pipe, doomed)):
        doomed |= found
        _signal(list(found), signal.SIGSTOP)
    _signal([*doomed, *(-leader for leader in leaders)], signal.SIGKILL)
    return doomed


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _members(leaders: list[int], mark: str | None, pipe: str | None, known: set[int]) -> set[int]:
    found: set[int] = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if pid in known:
            continue
        with contextlib.suppress(OSError, ValueError):
            _state, parent, _group, session = _read(pid, "stat").rpartition(b")")[2].split(maxsplit=4)[:4]
            related = int(session) in leaders or int(parent) in known or int(parent) in found
            related = related or bool(mark and f"{MARK}={mark}".encode() in _read(pid, "environ"))
            if related or (pipe and os.readlink(f"/proc/{pid}/fd/1") == f"pipe:[{pipe}]"):
                found.add(pid)
    return found


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.readall()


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

    mark, pipe = (next(iter(values(kind)), None) for kind in ("mark=", "pipe="))
    for pid in kill([*map(int, values("pid="))], mark, pipe):
        with contextlib.suppress(OSError):
            select.select([pidfd := os.pidfd_open(pid)], [], [], 5)
            os.close(pidfd)
    for path in (os.fsdecode(bytes.fromhex(value)) for value in values("path=")):
        with contextlib.suppress(OSError):
            remove_placeholder(path, os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))


if __name__ == "__main__":
    _main(sys.argv[1:])
