"""A real model behind a server that we did not write. Run these with `make test-live`."""

import asyncio
import functools
import http.client
import json
import os
import socket
import subprocess
import time

import pytest

from appserver.testing import call, respond

BRIEF = "You are a helpful assistant. Answer in one short sentence."
QUESTION = "What is the capital of France?"


def healthy(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--port {port} --alias smollm2 --ctx-size 2048 --parallel 1 --threads 1 --temp 0 --n-predict 100"
    command = ["llama-server", "--offline", "--model", os.environ["APPSERVER_LIVE_MODEL"], *options.split()]
    log = tmp_path_factory.mktemp("llama") / "log"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not healthy(port):
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture(params=["responses", "chat", "anthropic"])
def api(request):
    return request.param


@pytest.fixture
async def server(rig, llama):
    apis = ("responses", "chat", "anthropic")
    rig.configure(
        tables="".join(
            f'[model_providers.{api}]\nbase_url = "{llama}"\nwire_api = "{api}"\nmax_output_tokens = 100\n'
            for api in apis
        )
    )
    server = await rig.start()
    server.wait = functools.partial(server.wait, timeout=600)
    return server


async def move(server, thread, api):
    await server("thread/unsubscribe", {"threadId": thread})
    resumed = await server("thread/resume", {"threadId": thread, "modelProvider": api, "model": "smollm2"})
    assert resumed["modelProvider"] == api


async def start(server, api):
    return await server.thread(modelProvider=api, model="smollm2", baseInstructions=BRIEF, environments=[])


def answer(turn):
    assert turn["status"] == "completed", turn["error"]
    return turn["items"][-1]["text"]


async def test_a_streamed_answer_and_a_cached_second_turn(server, api):
    thread = await start(server, api)
    said = answer(await server.turn(thread, QUESTION))
    deltas = [event["delta"] for event in server.events("item/agentMessage/delta")]
    assert "Paris" in said and len(deltas) > 1 and "".join(deltas) == said
    assert "Rome" in answer(await server.turn(thread, "What is the capital of Italy?"))
    usage = server.events("thread/tokenUsage/updated")[-1]["tokenUsage"]["last"]
    assert usage["inputTokens"] > usage["cachedInputTokens"] > 20 and usage["outputTokens"] > 0


async def test_an_output_schema_is_obeyed(server):
    city = {"type": "string", "enum": ["Paris", "Rome"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"], "additionalProperties": False}
    said = answer(await server.turn(await start(server, "chat"), QUESTION, outputSchema=schema))
    assert json.loads(said) == {"city": "Paris"}


async def test_a_thread_moves_across_all_three_apis(server):
    thread = await start(server, "chat")
    answer(await server.turn(thread, QUESTION))
    for api, country, city in (("anthropic", "Italy", "Rome"), ("responses", "Spain", "Madrid")):
        await move(server, thread, api)
        assert city in answer(await server.turn(thread, f"What is the capital of {country}?"))


async def test_the_server_accepts_a_history_with_a_tool_call(rig, server, api):
    """The model is too small to call tools, so the scripted model makes the call."""
    rig.model.will(respond(call("update_plan", {"plan": []})))
    thread = await start(server, "scripted")
    await server.turn(thread, "Make a plan.")
    await move(server, thread, api)
    since = len(server.log)
    await server.begin(thread, QUESTION)
    # What it makes of the call is no matter: text means that the server took the request.
    first = await server.wait(lambda message: message.get("method") in ("item/agentMessage/delta", "error"), since)
    assert first["method"] != "error", first


async def test_a_conversation_that_is_too_long_is_recognized_and_compacted(server, api):
    await server.begin(await start(server, api), "word " * 3000)
    first = await server.wait(lambda message: message.get("method") == "error" or "contextCompaction" in str(message))
    assert first["method"] == "item/started", first


async def test_the_server_s_models_are_listed(server, api):
    async with asyncio.timeout(30):
        while not (models := (await server("model/list", {"modelProvider": api}))["data"]):
            await asyncio.sleep(0.05)
    assert [model["id"] for model in models] == ["smollm2"]
