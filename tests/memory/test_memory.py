"""Threads are distilled into memories, and later threads recall them."""

import asyncio
import json

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import fail, respond, text
from support.limits import Capped
from support.reference import REFERENCE

OUR_PIPELINE = pytest.mark.differs("Codex distils only after an hour or more, with an agent of its own")
EAGER = "[features]\nmemories = true\n[memories]\nmin_rollout_idle_hours = 0\n"
KEY = "sk-" + "a" * 30


@pytest.fixture
def distilled(rig, model):
    """What the model was given for each note. It answers with that, and with the notes for a summary."""
    given = []

    def play(request):
        body = request.json
        if body["tools"]:
            return respond(text("ok"))
        material = body["input"][0]["content"][0]["text"]
        given.extend([material] if material.startswith("User:") else [])
        return respond(text(material))

    rig.configure(tables=EAGER)
    model.default = play
    return given


async def say(server, words, **params):
    thread = await server.thread(**params)
    await server.turn(thread, words)
    return thread


async def summary_with(server, words):
    """Starts threads, each of which sets the distilling off, until the summary has `words`."""
    async with asyncio.timeout(30):
        while True:
            thread = await say(server, "hello")
            await server("thread/memoryMode/set", {"threadId": thread, "mode": "disabled"})
            if words in (summary := (await server("thread/memory/read", {"threadId": thread}))["summary"] or ""):
                return summary


def write_summary(rig, content):
    (rig.home / "memories").mkdir(exist_ok=True)
    (path := rig.home / "memories" / "memory_summary.md").write_bytes(content)
    return path


@OUR_PIPELINE
async def test_a_thread_is_distilled_recalled_and_forgotten(rig, model, distilled):
    path = write_summary(rig, b"\xef\xbb\xbfv1\r\nby hand, caf\xc3\xa9\r\n")
    before = path.read_bytes()
    server = await rig.start()
    private = await server.thread()
    await server("thread/memoryMode/set", {"threadId": private, "mode": "disabled"})
    await server.turn(private, "private matter")
    fork = (await server("thread/fork", {"threadId": private}))["thread"]["id"]
    await server.turn(fork)
    await say(server, "passing thought", ephemeral=True)
    thread = await say(server, f"I like tabs. My key is {KEY}")
    await server.close()
    server = await rig.start()
    summary = await summary_with(server, "I like tabs")
    assert summary.startswith("v1\nby hand, café") and "appserver:" not in summary
    assert not any(word in json.dumps(distilled) for word in ("private matter", "passing thought", KEY))
    await say(server, "what do I like?", ephemeral=True)
    assert "I like tabs" in next(sent for sent in map(json.dumps, model.requests) if "what do I like?" in sent)
    status = await server("memory/status", {"minConsolidatedThreads": 1})
    assert status["v2ConsolidatedThreads"] >= 1 and status["v2Ready"]
    await server("thread/memoryMode/set", {"threadId": thread, "mode": "disabled"})
    assert path.read_bytes() == before
    assert not (path.parent / "threads" / f"{thread}.md").exists()


@OUR_PIPELINE
async def test_what_came_before_a_reset_or_was_deleted_stays_forgotten(rig, distilled):
    server = await rig.start()
    thread = await say(server, "old fact")
    await summary_with(server, "old fact")
    await server("memory/reset")
    assert (await server("memory/status", {})) == {"v2ConsolidatedThreads": 0, "v2Ready": False}
    await server.turn(thread, "new fact")
    assert "old fact" not in await summary_with(server, "new fact")
    await server("thread/delete", {"threadId": thread})
    await say(server, "third fact")
    assert "new fact" not in await summary_with(server, "third fact")


@OUR_PIPELINE
async def test_a_failure_to_distil_is_made_good_later(rig, model, distilled):
    play, failures = model.default, [fail(400)]
    model.default = lambda request: failures.pop() if failures and not request.json["tools"] else play(request)
    server = await rig.start()
    await say(server, "a fact")
    assert await summary_with(server, "a fact") and not failures


@pytest.mark.parametrize(
    "tables", ["", pytest.param(EAGER + "use_memories = false\ngenerate_memories = false", marks=OUR_PIPELINE)]
)
async def test_nothing_is_recalled_or_distilled_unless_enabled(rig, model, tables):
    rig.configure(tables=tables)
    write_summary(rig, b"v1\nlikes tea")
    server = await rig.start()
    threads = [await say(server, "hello") for _ in range(2)]
    assert (await server("thread/memory/read", {"threadId": threads[0]}))["summary"] is None
    await server.close()
    assert len(model.requests) == 2 and "likes tea" not in json.dumps(model.requests)


async def test_a_summary_is_read_shown_and_reset(rig, model):
    rig.configure(tables="[features]\nmemories = true\n[memories]\ngenerate_memories = false")
    path = write_summary(rig, b"v1\nlikes tea\n")
    (kept := rig.cwd / "kept").write_text("mine")
    (path.parent / "link").symlink_to(rig.cwd)
    server = await rig.start()
    thread = await say(server, "hello")
    assert any("likes tea" in json.dumps(body) for body in model.requests)
    assert (await server("thread/memory/read", {"threadId": thread}))["summary"].strip() == "v1\nlikes tea"
    await server("memory/reset")
    assert not path.exists() and kept.exists()
    assert (await server("thread/memory/read", {"threadId": thread}))["summary"] is None


@OUR_PIPELINE
async def test_a_long_thread_is_distilled_from_its_end(rig, model, distilled):
    with Capped(server := await rig.start()).quickly():
        thread = await server.thread()
        for number in range(60):
            await server.turn(thread, f"word{number}:" + "~" * 3900)
    await server.close()
    await summary_with(await rig.start(), "~")
    material = max((each["input"][0]["content"][0]["text"] for each in model.requests if not each["tools"]), key=len)
    assert 150_000 < len(material) <= 200_000 and "word59:" in material and "word0:" not in material


async def test_refusals(server):
    for thread, message in [
        ("01a2e098-23b8-7d60-b2ae-bbb2a39f3116", "no rollout found for thread id"),
        (await server.thread(ephemeral=True), "ephemeral thread does not support"),
    ]:
        with pytest.raises(RpcError, match=message):
            await server("thread/memoryMode/set", {"threadId": thread, "mode": "disabled"})
    with pytest.raises(RpcError, match="between 1 and 4096"):
        await server("memory/status", {"minConsolidatedThreads": 0})


@OUR_PIPELINE
async def test_a_thread_disabled_in_codex_is_not_remembered_nor_are_forks_of_its_forks(rig, distilled):
    codex = await rig.start("--disable", "memories", command=REFERENCE)
    private = await say(codex, "private matter")
    await codex("thread/memoryMode/set", {"threadId": private, "mode": "disabled"})
    await codex.close()
    server = await rig.start()
    await server("thread/resume", {"threadId": private})
    await server.turn(fork := private)
    for _ in range(2):
        fork = (await server("thread/fork", {"threadId": fork}))["thread"]["id"]
    await server.turn(fork)
    for fact in ("a fact", "a later fact"):
        await say(server, fact)
        await summary_with(server, fact)
    assert "private matter" not in json.dumps(distilled)
