"""The system calls that a sandboxed command may not make, as a classic BPF program."""

import errno
import socket
import struct
from functools import cache
from typing import NamedTuple

from appserver.workspace.sandbox.access import SandboxError


class _Abi(NamedTuple):
    audit_arch: int
    socket: int
    socketpair: int
    # ptrace, process_vm_readv, process_vm_writev, add_key, request_key, keyctl
    forbidden: tuple[int, ...]


_ABIS = {
    "x86_64": _Abi(0xC000003E, 41, 53, (101, 310, 311, 248, 249, 250)),
    "aarch64": _Abi(0xC00000B7, 198, 199, (117, 270, 271, 217, 218, 219)),
}
# io_uring opens sockets without the calls that are filtered here.
_IO_URING = (425, 426, 427)
_X32_BIT = 0x40000000
# Offsets into `struct seccomp_data`, on a little-endian machine.
_NUMBER, _ARCH, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_LOAD, _AND, _JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


_ALLOW = _instruction(_RETURN, 0x7FFF0000)
_REFUSE = _instruction(_RETURN, 0x00050000 | errno.EPERM)


def _when(value: int, *then: bytes, test: int = _JUMP_IF_EQUAL) -> bytes:
    body = b"".join(then)
    return _instruction(test, value, if_false=len(body) // 8) + body


@cache
def program(machine: str, network: bool) -> bytes:
    abi = _ABIS.get(machine)
    if abi is None:
        raise SandboxError(f"there is no system call filter for {machine} processors")
    checks = [
        _instruction(_LOAD, _NUMBER),
        _when(_X32_BIT, _REFUSE, test=_JUMP_IF_AT_LEAST),
        *(_when(number, _REFUSE) for number in abi.forbidden + _IO_URING),
    ]
    if not network:
        # The network namespace confines these families. Others, such as Unix sockets, would reach past it.
        families = (_when(family, _ALLOW) for family in (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK))
        checks.append(_when(abi.socket, _instruction(_LOAD, _FIRST_ARGUMENT), *families, _REFUSE))
        # Half of a datagram pair can send to any address.
        kinds = (_when(kind, _ALLOW) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET))
        load_kind = _instruction(_LOAD, _SECOND_ARGUMENT) + _instruction(_AND, 0xF)
        checks.append(_when(abi.socketpair, load_kind, *kinds, _REFUSE))
    return _instruction(_LOAD, _ARCH) + _when(abi.audit_arch, *checks, _ALLOW) + _REFUSE
