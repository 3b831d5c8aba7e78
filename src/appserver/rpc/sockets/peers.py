"""Who is at the other end of a socket, by the kernel's word. All of this blocks.

A sandboxed command runs as our own user, but always in a nested PID namespace, which it can neither leave nor hide.
"""

from __future__ import annotations

import contextlib
import enum
import ipaddress
import os
import socket
import struct
import sys
from typing import Any, NamedTuple


class Standing(enum.Enum):
    OWN = "our user, outside any sandbox"
    STRANGER = "another user or machine, or nobody that we can establish"
    SANDBOXED = "in a sandbox, or not shown to be outside one"


class _Process(NamedTuple):
    pid: int
    uid: int
    namespace_depth: int


def standing(connected: socket.socket) -> Standing:
    if sys.platform != "linux":
        return Standing.STRANGER
    try:
        return _unix_standing(connected) if connected.family == socket.AF_UNIX else _tcp_standing(connected)
    except OSError:
        # A peer that hangs up to escape the look-up gains nothing by it.
        return Standing.SANDBOXED


def _unix_standing(connected: socket.socket) -> Standing:
    pid, uid, _ = struct.unpack("iII", connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if uid != os.geteuid() or not pid:
        return Standing.STRANGER
    return Standing.OWN if _process(pid).namespace_depth == _process("self").namespace_depth else Standing.SANDBOXED


def _tcp_standing(connected: socket.socket) -> Standing:
    ends = connected.getpeername(), connected.getsockname()
    # A table that changes while it is read may skip a row.
    found = _local_socket(*ends) or _local_socket(*ends)
    if found is None:
        # Raises if the row is missing because the peer has reset the connection.
        connected.getpeername()
        return Standing.STRANGER
    uid, inode = found
    if not inode:
        return Standing.SANDBOXED
    if uid != os.geteuid():
        return Standing.STRANGER
    depth = _process("self").namespace_depth
    processes = [process for process in _processes() if process.uid == uid]
    # The holder cannot always be seen (sshd hides its descriptors), which is harmless while no sandbox runs.
    if all(process.namespace_depth == depth for process in processes):
        return Standing.OWN
    outside = (process for process in processes if process.namespace_depth == depth)
    return Standing.OWN if any(_holds(process.pid, inode) for process in outside) else Standing.SANDBOXED


def _local_socket(source: Any, destination: Any) -> tuple[int, int] | None:
    """The owner and inode of this machine's socket from `source` to `destination`. A closed one has inode 0."""
    wanted = {
        f"{one}:{source[1]:04X} {other}:{destination[1]:04X}"
        for one, other in zip(_spellings(source[0]), _spellings(destination[0]), strict=True)
    }
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table) as rows:
            for row in rows:
                if any(ends in row for ends in wanted):
                    fields = row.split()
                    return int(fields[7]), int(fields[9])
    return None


def _spellings(host: str) -> list[str]:
    """An address as the kernel's tables print it. An IPv4 peer may be using an IPv6 socket."""
    packed = ipaddress.ip_address(host).packed
    forms = [packed, bytes(10) + b"\xff\xff" + packed] if len(packed) == 4 else [packed]
    return ["".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", form)) for form in forms]


def _process(pid: int | str) -> _Process:
    with open(f"/proc/{pid}/status", "rb") as file:
        status = {name: rest.split() for name, _, rest in (line.partition(b":") for line in file)}
    return _Process(int(status[b"Pid"][0]), int(status[b"Uid"][1]), len(status.get(b"NSpid", ())))


def _processes() -> list[_Process]:
    """The newest first, since a client is usually one of them."""
    found = []
    for pid in sorted((int(name) for name in os.listdir("/proc") if name.isdigit()), reverse=True):
        with contextlib.suppress(OSError):
            found.append(_process(pid))
    return found


def _holds(pid: int, inode: int) -> bool:
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == f"socket:[{inode}]":
                    return True
    return False
