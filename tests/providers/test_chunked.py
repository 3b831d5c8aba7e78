"""Real servers send each event as an HTTP chunk of its own, which the scripted model does not."""

import asyncio
import re

import pytest

from appserver.testing import respond, text

WORDS = [f"{number} " for number in range(5000)]


@pytest.fixture
async def provider(rig):
    """Gives the connections on which requests have come, with the head of an answer already sent."""
    asked = asyncio.Queue()

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        asked.put_nowait((reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        rig.configure(tables=f'[model_providers.own]\nname = "Own"\nbase_url = "{url}"\nstream_max_retries = 0')
        yield asked


@pytest.mark.parametrize(("ending", "status"), [("whole", "completed"), ("cut", "failed"), ("stop", "interrupted")])
async def test_every_delta_arrives_before_the_stream_ends(rig, provider, ending, status):
    server = await rig.start()
    thread = await server.thread(modelProvider="own")
    turn = await server.begin(thread)
    reader, writer = await asyncio.wait_for(provider.get(), 20)
    chunks = [b"%x\r\n%s\n\n\r\n" % (len(event) + 2, event) for event in respond(text(*WORDS)).body.split(b"\n\n")[:-1]]
    writer.writelines(chunks[:-2])
    await server.event("item/agentMessage/delta", delta=WORDS[-1])
    assert [event["delta"] for event in server.events("item/agentMessage/delta")] == WORDS
    if ending == "whole":
        # The connection stays open, and the turn must not wait for its end.
        writer.writelines(chunks[-2:])
    elif ending == "cut":
        writer.close()
    else:
        await server("turn/interrupt", {"threadId": thread, "turnId": turn})
        assert await asyncio.wait_for(reader.read(), 20) == b""
    assert (await server.event("turn/completed"))["turn"]["status"] == status
    writer.close()
