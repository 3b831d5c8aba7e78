"""Wall-clock time, and ids that sort by it."""

import os
import time
from functools import lru_cache

# In seconds. A damaged file may hold any number, and `iso_time` can spell those below this.
END_OF_TIME = 1 << 37

_last_id = 0


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def iso_time(ms: int) -> str:
    return f"{_iso_second(ms // 1000)}.{ms % 1000:03}Z"


@lru_cache(1)
def _iso_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def new_id() -> str:
    """A UUIDv7, greater than every earlier one of this process."""
    global _last_id
    _last_id = max(now_ms() << 74 | int.from_bytes(os.urandom(10)) >> 7, _last_id + 1)
    stamp, high, low = _last_id >> 74, _last_id >> 62 & 0xFFF, _last_id & ((1 << 62) - 1)
    digits = f"{stamp:012x}7{high:03x}{low | 1 << 63:016x}"
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
