"""Each kind of canonical item that a turn can produce, live and replayed."""

import base64

import pytest

from appserver.testing import call, respond, text
from support.events import Mirror, events, history, reaches, subscribe
from support.reference import REFERENCE
from support.turns import PNG, ended

pytestmark = pytest.mark.differs("Codex has no event stream")
LOOKUP = {"type": "function", "name": "lookup", "description": "d", "inputSchema": {"type": "object"}}


@pytest.fixture
async def thread(server):
    await subscribe(server, thread := await server.thread(dynamicTools=[LOOKUP]), 0)
    return thread


@pytest.fixture
def payloads(rig, server, thread):
    """Those of one kind, once a second server has replayed the same items as the first sent live."""

    async def of(kind):
        await reaches(server, "turn/completed", turn=(await history(server, thread))[-1]["id"])
        live = Mirror().take(*events(server))
        await server.close()
        reader = await rig.start()
        latest = await subscribe(reader, thread, 0)
        await reader.wait(lambda m: m.get("params", {}).get("event", {}).get("sequence") == latest)
        replayed = Mirror().take(*events(reader))
        assert replayed.canonical == live.canonical
        assert replayed.history() == await history(reader, thread)
        assert {item["status"] for item in live.canonical.values()} == {"completed"}
        return [item["payload"] for item in live.canonical.values() if item["kind"] == kind]

    return of


async def test_a_plan(server, model, thread, payloads):
    model.will(respond(text("<proposed_plan>\n# P\n", "- a\u2028\n</proposed_plan>")))
    await server.turn(thread, collaborationMode={"mode": "plan", "settings": {"model": "scripted"}})
    assert [plan["text"] for plan in await payloads("plan")] == ["# P\n- a\u2028\n"]
    assert list(Mirror().take(*events(server)).streamed.values()) == ["# P\n- a\u2028\n"]


async def test_tools(server, model, thread, payloads):
    search = {"type": "web_search_call", "id": "w", "status": "completed", "action": {"type": "search", "query": "q"}}
    server.answer = lambda request: {"contentItems": [{"type": "inputText", "text": "found"}], "success": True}
    searching = [{"type": f"response.output_item.{step}", "item": search} for step in ("added", "done")]
    model.will(respond(searching, call("lookup", {"n": 1})))
    await server.turn(thread)
    searched, looked = await payloads("tool")
    assert (searched["name"], searched["arguments"]) == ("web_search", [{"name": "query", "value": "q"}])
    assert (looked["arguments"], looked["output"]["text"]) == ([{"name": "n", "value": "1"}], "found")


async def test_media(rig, server, model, thread, payloads):
    (picture := rig.cwd / "a é.png").write_bytes(base64.b64decode(PNG.partition(",")[2]))
    model.will(respond(call("view_image", {"path": str(picture)})))
    await server.turn(thread)
    assert await payloads("media") == [{"type": "media", "uri": picture.as_uri(), "mime_type": "image/png"}]


async def test_a_collaboration(server, model, thread, payloads):
    model.will(respond(call("spawn_agent", {"message": "the task"}, "multi_agent_v1")))
    turn = await server.turn(thread)
    (child,) = next(item["receiverThreadIds"] for item in turn["items"] if "receiverThreadIds" in item)
    await ended(server, child)
    (spawned,) = await payloads("collabAgentToolCall")
    assert (spawned["operation"], spawned["target_thread_id"], spawned["message"]) == ("spawn", child, "the task")


async def test_a_compaction(server, thread, payloads):
    await server.turn(thread)
    await server("thread/compact/start", {"threadId": thread})
    await ended(server, thread, 2)
    assert await payloads("contextCompaction") == [{"type": "contextCompaction"}]


async def test_a_review_is_extensions(server, thread, payloads):
    await server("review/start", {"threadId": thread, "target": {"type": "custom", "instructions": "the locks"}})
    await ended(server, thread)
    entered, exited = await payloads("extension")
    assert (entered["name"], exited["name"]) == ("enteredReviewMode", "exitedReviewMode")
    assert entered["data"]["review"] == "the locks"


async def test_a_sub_agent_that_codex_spawned(rig, model):
    codex = await rig.start("--enable", "multi_agent_v2", command=REFERENCE)
    rig.servers.remove(codex)
    model.will(respond(call("spawn_agent", {"message": "the task", "task_name": "scout"}, "collaboration")))
    turn = await codex.turn(thread := await codex.thread())
    child = next(item["agentThreadId"] for item in turn["items"] if item["type"] == "subAgentActivity")
    await codex.close()
    await subscribe(server := await rig.start(), thread, 0)
    await reaches(server, "turn/completed")
    items = Mirror().take(*events(server)).canonical.values()
    assert [item["payload"] for item in items if item["kind"] == "subAgent"] == [
        {"type": "subAgent", "child_thread_id": child, "activity": "started", "detail": "/root/scout"}
    ]
