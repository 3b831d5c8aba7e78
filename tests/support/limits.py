"""For tests of stated limits, which must be met in little time and memory."""

import contextlib
import os
import resource
import struct
import sys
import zlib
from pathlib import Path

import pytest

from appserver.protocol.errors import RpcError

MARKS = [pytest.mark.differs("our own limits"), pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
MEMORY_CAP = 1 << 30
CPU_SECONDS = 5


def cap_memory(process):
    if sys.platform == "linux":
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def under_caps(command):
    """The caps hold from the start, and the one on time counts the whole run."""
    caps = ["prlimit", f"--data={MEMORY_CAP}", f"--cpu={CPU_SECONDS}"]
    return [*caps, *command] if sys.platform == "linux" else command


class Capped:
    """A server that cannot take much memory. Time is its CPU time, which a busy machine does not stretch."""

    def __init__(self, server):
        self.server = server
        cap_memory(server.process)

    def _spent(self):
        if sys.platform != "linux":
            return 0
        fields = Path(f"/proc/{self.server.process.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @contextlib.contextmanager
    def quickly(self):
        before = self._spent()
        yield
        assert self._spent() - before < CPU_SECONDS

    async def refuses(self, limit, request):
        with self.quickly(), pytest.raises(RpcError, match=limit):
            await request

    async def names(self, limit, work):
        """`work` goes on, and its result or a notification tells of the limit."""
        since = len(self.server.log)
        with self.quickly():
            told = str(await work) + str(self.server.log[since:])
        assert limit in told, told[-2000:]


def huge(path):
    """Far past the cap on memory, and no cost to the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(8 * MEMORY_CAP)
    return str(path)


def black_png(side, rows=None):
    """A square in RGB. A refusal of its size needs none of its rows."""
    packer, row = zlib.compressobj(1), bytes(1 + 3 * side)
    pixels = b"".join(packer.compress(row) for _ in range(side if rows is None else rows)) + packer.flush()
    chunks = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0), b"IDAT" + pixels, b"IEND"
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
