"""A name server that never answers holds up neither an interrupt nor the end of the server."""

import asyncio
import shutil
import sys

import pytest

from support.commands import until
from support.plugins import write
from support.turns import ended

pytestmark = [
    pytest.mark.differs("runs our server inside its name server"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap"),
]
SILENT_NAME_SERVER = """
import os, socket, threading
from appserver.__main__ import main
(listener := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 53))
threading.Thread(target=lambda: listener.recv(512) and os.mkdir("asked"), daemon=True).start()
main()
"""


@pytest.fixture
def cut_off(rig):
    """A command line for appserver, with a network of its own in which a look-up takes minutes."""
    files = {"resolv.conf": "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n", "nsswitch.conf": "hosts: dns\n"}
    etc = write(rig.root / "etc", files)
    shutil.copy("/etc/ld.so.cache", etc)
    isolated = ["--unshare-user", "--unshare-net", "--cap-add", "CAP_NET_BIND_SERVICE", "--die-with-parent"]
    # The system's caches of names listen under /run.
    view = ["--dev-bind", "/", "/", "--ro-bind", str(etc), "/etc", "--tmpfs", "/run"]
    return ["bwrap", *isolated, *view, sys.executable, "-c", SILENT_NAME_SERVER]


@pytest.mark.parametrize("flags", [[], ["--strict-config"]], ids=["plain", "through the command line"])
@pytest.mark.parametrize("setting", ["model_providers.scripted.base_url", "mcp_servers.s.url"])
async def test_a_look_up_that_hangs(rig, cut_off, setting, flags):
    rig.configure(retries=20)
    address = f'{setting}="http://host.test/v1"'
    server = await rig.start("-c", address, *flags, command=cut_off, env={"http_proxy": ""})
    turn = await server.begin(thread := await server.thread())
    await until((rig.cwd / "asked").exists, seconds=30)
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await ended(server, thread)
    await server.begin(thread)
    assert await asyncio.wait_for(server.close(), 20) == 0
