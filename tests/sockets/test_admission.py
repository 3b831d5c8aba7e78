import asyncio
import hashlib
import os
import shlex
import socket
import sys
import time

import jwt
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from appserver.testing import respond, shell

SECRET = "s" * 32
KEY = jwt.Key.from_secret(SECRET, "HS256")

# Asks for a WebSocket at the URL of its first argument, and prints the response's status line.
KNOCK = r"""
import os, socket, sys
url, token = sys.argv[1], open(sys.argv[2]).read() if sys.argv[2:] else ""
if uid := os.environ.get("BECOME"):
    os.setuid(int(uid))
if url.startswith("unix://"):
    door = socket.socket(socket.AF_UNIX)
    door.connect(url[7:])
else:
    door = socket.socket()
    door.connect((b"127.0.0.1", int(url.rpartition(":")[2])))
door.sendall(
    b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nAuthorization: Bearer %s\r\n\r\n" % token.encode()
)
print(door.recv(4096).decode().splitlines()[0])
"""


def port_of(url):
    return int(url.rpartition(":")[2])


async def http(url, request):
    reader, writer = await asyncio.open_connection("127.0.0.1", port_of(url))
    writer.write(request)
    line = await reader.readline()
    writer.close()
    return line.decode()


async def is_let_in(rig, url, token=None):
    try:
        await rig.connect(url, token)
    except ConnectionRefusedError as error:
        assert "HTTP 401" in str(error)
        return False
    return True


async def test_health_checks_answer_and_any_origin_is_refused(rig):
    url = (await rig.listen()).url
    for path in (b"/readyz", b"/healthz"):
        assert " 200 " in await http(url, b"GET %s HTTP/1.1\r\nHost: x\r\n\r\n" % path)
        assert " 403 " in await http(url, b"GET %s HTTP/1.1\r\nHost: x\r\nOrigin: null\r\n\r\n" % path)
    with pytest.raises(InvalidStatus, match="403"):
        await connect(url, origin="http://localhost", proxy=None)
    assert " 101 " not in await http(url, b"\x00\xffnot http\r\n\r\n")
    assert await is_let_in(rig, url)


@pytest.mark.parametrize("given_as", ["file", "digest"])
async def test_a_capability_token_is_required(rig, given_as):
    (rig.root / "token").write_text("open-sesame\r\n")
    flags = {
        "file": ["--ws-token-file", str(rig.root / "token")],
        "digest": ["--ws-token-sha256", hashlib.sha256(b"open-sesame").hexdigest()],
    }
    url = (await rig.listen("--ws-auth", "capability-token", *flags[given_as])).url
    assert [await is_let_in(rig, url, token) for token in (None, "wrong", "open-sesame")] == [False, False, True]


@pytest.mark.capped
async def test_a_short_secret_is_refused(rig):
    (secret := rig.root / "secret").write_text(SECRET[1:] + "\n")
    with pytest.raises(ConnectionError, match="at least 32 bytes"):
        await rig.listen("--ws-auth", "signed-bearer-token", "--ws-shared-secret-file", str(secret))


async def test_a_signed_token_must_be_current_and_meant_for_us(rig):
    (rig.root / "secret").write_text(SECRET + "\n")
    flags = ["--ws-shared-secret-file", str(rig.root / "secret"), "--ws-issuer", "ide", "--ws-audience", "us"]
    url = (await rig.listen("--ws-auth", "signed-bearer-token", *flags, "--ws-max-clock-skew-seconds", "100")).url
    now = int(time.time())
    good = {"exp": now + 600, "iss": "ide", "aud": "us"}
    for change in ({}, {"aud": ["them", "us"]}, {"exp": now - 10}):
        assert await is_let_in(rig, url, jwt.encode(good | change, KEY))
    for change in ({"exp": now - 200}, {"nbf": now + 300}, {"iss": "other"}, {"aud": "them"}):
        assert not await is_let_in(rig, url, jwt.encode(good | change, KEY))
    forged = jwt.encode(good, jwt.Key.from_secret("t" * 32, "HS256"))
    for token in (forged, jwt.encode(good, None, "none"), jwt.encode({"iss": "ide"}, KEY), "x"):
        assert not await is_let_in(rig, url, token)


@pytest.mark.parametrize(
    ("url", "flags", "cause"),
    [
        ("ws://0.0.0.0:0", [], "refusing to start non-loopback websocket listener"),
        ("ws://localhost:1", [], "expected `ws://IP:PORT`"),
        ("http://127.0.0.1:1", [], "unsupported --listen URL"),
        ("ws://127.0.0.1:0", ["--ws-auth", "capability-token"], "is required when `--ws-auth capability-token`"),
        ("ws://127.0.0.1:0", ["--ws-token-sha256", "ab" * 32], "--ws-auth capability-token"),
        ("ws://127.0.0.1:0", ["--ws-auth", "capability-token", "--ws-token-sha256", "ab"], "64-character hex"),
    ],
)
async def test_a_bad_command_line_names_its_cause(rig, url, flags, cause):
    with pytest.raises(ConnectionError, match=cause):
        await rig.listen(*flags, url=url)


@pytest.mark.differs("Codex lets in any user on loopback")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
async def test_another_user_needs_a_token(rig):
    async def knock(*arguments):
        command = sys.executable, "-c", KNOCK, *arguments
        process = await asyncio.create_subprocess_exec(*command, env={"BECOME": "65534"}, stdout=-1)
        return (await process.communicate())[0].decode()

    (token := rig.root / "token").write_text("open-sesame")
    assert " 401 " in await knock((await rig.listen()).url)
    guarded = await rig.listen("--ws-auth", "capability-token", "--ws-token-file", str(token))
    assert " 101 " in await knock(guarded.url, str(token))


@pytest.mark.differs("Codex lets its own sandboxed commands in")
@pytest.mark.parametrize("kind", ["tcp", "unix", "token"])
async def test_a_sandboxed_command_with_network_access_is_refused(rig, model, kind):
    (token := rig.root / "token").write_text("open-sesame")
    flags = ["--ws-auth", "capability-token", "--ws-token-file", str(token)] if kind == "token" else []
    url = (await rig.listen(*flags, url=f"unix://{rig.cwd}/s" if kind == "unix" else "ws://127.0.0.1:0")).url
    client = await rig.connect(url, "open-sesame")
    knock = shell(shlex.join([sys.executable, "-c", KNOCK, url, str(token)]), yield_time_ms=20_000)
    for policy, status in [
        ({"type": "workspaceWrite", "networkAccess": True}, 403),
        ({"type": "dangerFullAccess"}, 101),
    ]:
        model.will(respond(knock))
        await client.turn(await client.thread(), sandboxPolicy=policy)
        assert f"HTTP/1.1 {status}" in model.tool_outputs()[-1]


async def test_the_user_gets_in_while_a_sandbox_runs(rig, model):
    url = (await rig.listen()).url
    client = await rig.connect(url)
    model.will(respond(shell("while sleep 0.1; do echo up; done", yield_time_ms=30_000)))
    turn = await client.begin(thread := await client.thread())
    await client.event("item/commandExecution/outputDelta")
    assert await is_let_in(rig, url)
    await client("turn/interrupt", {"threadId": thread, "turnId": turn})


@pytest.mark.differs("the socket's path is Codex's, but Codex prints no address for it")
async def test_a_unix_socket_is_private_and_has_one_server(rig):
    path = rig.home / "app-server-control" / "app-server-control.sock"
    first = await rig.listen(url="unix://")
    assert (first.url, path.stat().st_mode & 0o777) == (f"unix://{path}", 0o600)
    with pytest.raises(ConnectionError, match="already in use"):
        await rig.listen(url="unix://")
    await first.kill()
    second = await rig.listen(url="unix://")
    assert await is_let_in(rig, second.url)
    assert (await second.stop(), path.exists()) == (0, False)
    path.write_text("mine")
    with pytest.raises(ConnectionError, match="is not a socket"):
        await rig.listen(url="unix://")
    assert path.read_text() == "mine"


@pytest.mark.differs("the socket's path is Codex's, but Codex prints no address for it")
async def test_the_proxy_carries_a_websocket_over_stdio(rig):
    await rig.listen(url="unix://")
    ours, theirs = socket.socketpair()
    with theirs:
        proxy = await asyncio.create_subprocess_exec(
            *rig.command, "app-server", "proxy", stdin=theirs, stdout=theirs, env=rig.env
        )
    async with connect("ws://localhost", sock=ours, open_timeout=30) as websocket:
        await websocket.send('{"id":1,"method":"thread/loaded/list"}')
        assert "Not initialized" in await websocket.recv()
    assert await proxy.wait() == 0
