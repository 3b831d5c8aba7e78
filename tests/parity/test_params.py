"""Params that few clients send are acted on as in Codex."""

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import call, respond
from support.plugins import skill, write
from support.turns import ended, prompt


async def test_a_selected_root_gives_its_skills_to_that_thread_and_its_forks(rig, server, model):
    write(rig.root, {"chosen/deep/zork/SKILL.md": skill("zork")})
    place = {"type": "environment", "environmentId": "local", "path": str(rig.root / "chosen")}
    thread = await server.thread(selectedCapabilityRoots=[{"id": "mine", "location": place}])
    await server.turn(thread)
    assert "zork" in prompt(model.requests[-1])
    await server.turn(await server.thread())
    assert "zork" not in prompt(model.requests[-1])
    await server.close()
    server = await rig.start()
    await server.turn((await server("thread/fork", {"threadId": thread}))["thread"]["id"], "use $zork")
    assert "The body of zork." in prompt(model.requests[-1])
    with pytest.raises(RpcError):
        await server.thread(selectedCapabilityRoots=[{"id": "mine", "location": place | {"path": "chosen"}}])


async def test_a_retained_tool_output_outlasts_a_compaction(server, model):
    thread = await server.thread()
    for count, (output, retain) in enumerate([("kept letter", True), ("lost letter", False)], 1):
        given = {"name": "mail", "output": output, "retain": retain}
        await server("turn/start", {"threadId": thread, "input": [], "toolOutput": given})
        await ended(server, thread, count)
    await server("thread/compact/start", {"threadId": thread})
    await ended(server, thread, 3)
    await server.turn(thread)
    sent = prompt(model.requests[-1])
    assert ("kept letter" in sent, "lost letter" in sent, '"retain"' in sent) == (True, False, False)


async def test_a_prediction_fork_repeats_its_sources_request(server, model):
    await server.turn(thread := await server.thread(config={"instructions": "Only the source was given this."}))
    fork = {"threadId": thread, "experimentalPredictionMode": True, "ephemeral": True, "excludeTurns": True}
    model.will(respond(call("create_goal", {"objective": "stray"})))
    await server.turn((await server("thread/fork", fork))["thread"]["id"])
    assert not server.events("thread/goal/updated")
    first, second, _ = model.requests
    for field in ("instructions", "tools", "prompt_cache_key"):
        assert second.get(field) == first.get(field), field
    for change, problem in (
        ({"ephemeral": False}, "requires `ephemeral: true`"),
        ({"lastTurnId": "x"}, "without a path or turn cutoff"),
        ({"model": "other"}, "configuration overrides"),
        ({"config": {"model": "other"}}, "configuration overrides"),
        ({"experimentalPredictionMode": False, "experimentalDisablePredictionMcp": True}, "Mode: true"),
    ):
        with pytest.raises(RpcError, match=problem):
            await server("thread/fork", fork | change)


async def test_a_client_that_resumes_hears_that_there_is_no_goal(rig, server):
    await server.turn(thread := await server.thread())
    await server.close()
    server = await rig.start()
    await server("thread/resume", {"threadId": thread})
    assert await server.event("thread/goal/cleared") == {"threadId": thread}
