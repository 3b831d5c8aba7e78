"""For tests of stated limits, which must be met in little time and memory."""

import contextlib
import os
import resource
import sys
from pathlib import Path

import pytest

from appserver.protocol.errors import RpcError

MARKS = [pytest.mark.differs("our own limits"), pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
MEMORY_CAP = 1 << 30
CPU_SECONDS = 5


class Capped:
    """A server that cannot take much memory. Time is its CPU time, which a busy machine does not stretch."""

    def __init__(self, server):
        self.server = server
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    def _spent(self):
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
