import asyncio
import signal
import socket
import subprocess
import sys

import orjson
import pytest

from appserver.testing import respond, stall, text
from appserver.testing.rig import APPSERVER
from support.limits import cap_memory

pytestmark = pytest.mark.differs("how our process reads, writes and ends")

HELLO = {"clientInfo": {"name": "tests", "version": "1"}, "capabilities": {"experimentalApi": True}}


def requests(*calls):
    calls = [("initialize", HELLO), *calls]
    return b"\n".join(
        orjson.dumps({"id": n, "method": name, "params": params}) for n, (name, params) in enumerate(calls)
    )


def answered(output):
    return {message["id"]: message["result"] for message in map(orjson.loads, output.splitlines()) if "id" in message}


@pytest.mark.parametrize("kind", ["pipe", "file", "socket"])
async def test_all_that_was_received_is_answered_before_a_clean_exit(rig, kind):
    sent = requests(*[("fs/writeFile", {"path": str(rig.cwd / str(n)), "dataBase64": ""}) for n in range(20)])
    (rig.root / "input").write_bytes(sent)
    near, far = socket.socketpair()
    with near, far, (rig.root / "input").open("rb") as file:
        near.sendall(sent)
        near.shutdown(socket.SHUT_WR)
        source = {"pipe": {"input": sent}, "file": {"stdin": file}, "socket": {"stdin": far}}[kind]
        finished = subprocess.run([*APPSERVER, "--stdio"], env=rig.env, capture_output=True, timeout=60, **source)
    assert (finished.returncode, finished.stderr) == (0, b"")
    assert answered(finished.stdout).keys() == set(range(21))


@pytest.mark.parametrize("how", ["end of input", "SIGTERM"])
async def test_a_running_turn_ends_as_interrupted(server, model, how):
    model.will(stall())
    await server.begin(await server.thread())
    await server.event("turn/started")
    if how == "SIGTERM":
        server.process.send_signal(signal.SIGTERM)
        await asyncio.wait_for(server.process.wait(), 30)
    await server.close()
    assert server.process.returncode == 0
    assert [event["turn"]["status"] for event in server.events("turn/completed")] == ["interrupted"]


async def test_only_protocol_reaches_stdout(rig):
    noisy = """if True:
        import os, appserver.handlers.initialize as module, appserver.__main__ as entry
        module.user_agent = lambda name: print("library", flush=True) or os.system("echo child") or "agent"
        entry.main()
    """
    command = [sys.executable, "-c", noisy, "--stdio"]
    finished = subprocess.run(command, input=requests(), env=rig.env, capture_output=True, timeout=60)
    assert answered(finished.stdout)[0]["userAgent"] == "agent"
    assert finished.stderr == b"library\nchild\n"


async def test_line_separators_are_escaped(rig):
    sent = requests(("mock/experimentalMethod", {"value": "a\u2028b\u2029c"}))
    output = subprocess.run([*APPSERVER, "--stdio"], input=sent, env=rig.env, capture_output=True, timeout=60).stdout
    assert rb"a\u2028b\u2029c" in output


async def test_a_slow_reader_slows_the_server_and_loses_nothing(rig):
    process = await asyncio.create_subprocess_exec(
        *APPSERVER, "--stdio", env=rig.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, limit=1 << 20
    )
    cap_memory(process)
    process.stdin.write(requests(*[("mock/experimentalMethod", {"value": "x" * 100_000})] * 600) + b"\n")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(process.stdin.drain(), 1.5)
    assert process.stdin.transport.get_write_buffer_size() > 40 << 20
    ids = [orjson.loads(await asyncio.wait_for(process.stdout.readline(), 30))["id"] for _ in range(601)]
    assert ids == list(range(601))
    process.stdin.close()
    assert await asyncio.wait_for(process.wait(), 30) == 0


async def test_a_client_that_vanishes_mid_stream_leaves_no_server_and_a_whole_thread(rig, model):
    model.will(respond(text(*["word "] * 200_000)))
    server = await rig.start()
    thread = await server.thread()
    await server.begin(thread)
    await server.event("item/agentMessage/delta")
    server.process._transport.get_pipe_transport(1).close()
    server.send("mock/experimentalMethod")
    assert await asyncio.wait_for(server.process.wait(), 30) == 0
    again = await rig.start()
    (turn,) = (await again("thread/resume", {"threadId": thread}))["thread"]["turns"]
    assert turn["status"] in ("interrupted", "completed")
