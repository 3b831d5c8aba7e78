"""Every thread and turn call of the official `openai-codex` SDK, through its blocking and its async client."""

import asyncio
import base64
import inspect
import json
import sys
from pathlib import Path

import pytest
from openai_codex import (
    ApprovalMode,
    AsyncCodex,
    Codex,
    CodexConfig,
    ExternalMessage,
    ImageInput,
    LocalImageInput,
    Sandbox,
    TextInput,
)

from appserver.testing import call, fail, patch, respond, shell, stall, text
from support.reference import CODEX
from support.turns import PNG, prompt


async def do(function, *arguments, **options):
    """A blocking call gets a thread, since the scripted model lives on this loop."""
    async with asyncio.timeout(30):
        if inspect.iscoroutinefunction(function):
            return await function(*arguments, **options)
        return await asyncio.to_thread(function, *arguments, **options)


async def drained(stream):
    return [each async for each in stream] if hasattr(stream, "__anext__") else await do(list, stream)


@pytest.fixture(params=[Codex, AsyncCodex])
async def codex(request, rig):
    binary = CODEX if request.config.getoption("--reference") else str(Path(sys.executable).with_name("appserver"))
    config = CodexConfig(codex_bin=binary, cwd=str(rig.cwd), env=rig.env, config_overrides=("features.plugins=false",))
    client = await do(request.param, config)
    yield client
    await do(client.close)


def held(model):
    """Holds the next response open. Gives the event of its request, and the one that lets it end."""
    asked, release = asyncio.Event(), asyncio.Event()
    model.will(lambda _: asked.set() or stall(until=release, then=[text("first")]))
    return asked, release


async def test_turns_run_and_stream(rig, codex, model):
    thread = await do(codex.thread_start, sandbox=Sandbox.workspace_write, developer_instructions="BE BRIEF")
    model.will(respond(shell("echo ran"), patch("*** Add File: new.txt\n+made")), respond(text("do", "ne")))
    result = await do(thread.run, "work")
    assert (result.status.value, result.final_response, result.usage.total.total_tokens) == ("completed", "done", 30)
    assert {"commandExecution", "fileChange"} <= {item.root.type for item in result.items}
    assert (rig.cwd / "new.txt").read_text() == "made\n"
    assert "BE BRIEF" in prompt(model.requests[0])

    (picture := rig.cwd / "a.png").write_bytes(base64.b64decode(PNG.partition(",")[2]))
    inputs = [TextInput("look"), ImageInput(PNG), LocalImageInput(str(picture))]
    options = {"model": "other", "effort": "high", "approval_mode": ApprovalMode.deny_all, "sandbox": Sandbox.read_only}
    model.will(respond(text('{"a"', ":1}")))
    turn = await do(thread.turn, inputs, output_schema={"type": "object"}, source="test", **options)
    events = await drained(turn.stream())
    assert json.loads("".join(e.payload.delta for e in events if e.method == "item/agentMessage/delta")) == {"a": 1}
    assert events[-1].payload.turn.status.value == "completed"
    assert (model.requests[-1]["model"], prompt(model.requests[-1]).count("input_image")) == ("other", 2)

    await do(thread.run, ExternalMessage("mail", "from outside"))
    assert model.tool_outputs()[-1] == "from outside"
    model.will(fail(400, "no good"))
    with pytest.raises(RuntimeError, match="no good"):
        await do(thread.run, "fail")


async def test_turns_are_steered_interrupted_and_compacted(codex, model):
    thread = await do(codex.thread_start)
    asked, release = held(model)
    turn = await do(thread.turn, "begin")
    await asked.wait()
    assert (await do(turn.steer, "and more")).turn_id == turn.id
    release.set()
    assert (await do(turn.run)).final_response == "ok"
    assert "and more" in prompt(model.requests[-1])

    asked, _ = held(model)
    turn = await do(thread.turn, "never ends")
    await asked.wait()
    await do(turn.interrupt)
    assert (await do(turn.run)).status.value == "interrupted"

    model.will(respond(text("THE NOTES")))
    await do(thread.compact)
    async with asyncio.timeout(30):
        while [turn.status.value for turn in (await do(thread.read, include_turns=True)).thread.turns[2:]] != [
            "completed"
        ]:
            pass
    await do(thread.run, "after")
    assert "THE NOTES" in prompt(model.requests[-1])


async def test_threads_are_named_listed_forked_archived_and_resumed(codex, model):
    async def listed(**filters):
        return {each.id: each.name for each in (await do(codex.thread_list, **filters)).data}

    thread = await do(codex.thread_start)
    await do(thread.run, "remember me")
    await do(thread.set_name, "Kept")
    assert await listed() == {thread.id: "Kept"}
    (turn,) = (await do(thread.read, include_turns=True)).thread.turns
    assert [item.root.type for item in turn.items] == ["userMessage", "agentMessage"]

    fork = await do(codex.thread_fork, thread.id, model="forked")
    await do(fork.run, "only in the fork")
    assert (model.requests[-1]["model"], "remember me" in prompt(model.requests[-1])) == ("forked", True)

    await do(codex.thread_archive, thread.id)
    assert (set(await listed()), set(await listed(archived=True))) == ({fork.id}, {thread.id})
    assert (await do(codex.thread_unarchive, thread.id)).id == thread.id
    await do((await do(codex.thread_resume, thread.id, include_turns=False)).run, "again")
    assert "remember me" in prompt(model.requests[-1])
    assert "only in the fork" not in prompt(model.requests[-1])


async def test_a_goal_runs_as_one_operation(codex, model):
    thread = await do(codex.thread_start)
    await do(thread.run, "hello")
    model.will(respond(text("a step")), respond(call("update_goal", {"status": "complete"})))
    # Only the low-level client has goals.
    client = codex._client
    operation, first_turn = await do(client.start_goal_operation, thread.id, "finish it")
    ended = []
    while len(ended) < 2:
        if (event := await do(client.next_goal_notification, operation)).method == "turn/completed":
            ended.append(event.payload.turn.id)
    assert ended[0] == first_turn
    assert (await do(client.thread_goal_clear, thread.id)).cleared
