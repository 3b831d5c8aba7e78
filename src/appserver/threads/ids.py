"""Thread ids, which end up in file names."""

from __future__ import annotations

from appserver.protocol.errors import RpcError


def checked(thread_id: str, noun: str = "thread") -> str:
    """The id in its usual spelling."""
    digits = thread_id.replace("-", "").lower()
    if len(digits) != 32 or digits.strip("0123456789abcdef"):
        raise RpcError(f"invalid {noun} id: expected a UUID, found `{thread_id[:100]}`")
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
