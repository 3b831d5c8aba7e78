"""The rollout's codecs, on every kind of item and on damaged lines."""

import copy

import orjson
import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.threads import records
from appserver.threads.paging import turns_page
from appserver.threads.registry import Threads
from appserver.threads.rollout import replaying
from appserver.threads.rollout import stored as reading
from appserver.threads.rollout.chain import Chain
from appserver.threads.rollout.recovery import closing_records
from appserver.threads.settings import Origin, Settings
from appserver.threads.summary import summarize
from support.effort import rounds, seeded
from support.history import message, resume
from support.inventing import places
from support.reference import REFERENCE

THREAD, CHILD = "01a2e099-432f-7940-ae14-a0463b7083d1", "01a2e099-47dc-7c01-b86a-c1dd421b5426"
SPAN = {"byteRange": {"start": 0, "end": 1}, "placeholder": "h"}
INPUTS = [
    {"type": "text", "text": "hi", "text_elements": [SPAN]},
    {"type": "image", "url": "data:image/png;base64,AA==", "detail": "high"},
    {"type": "localImage", "path": "/a.png", "detail": "high"},
    {"type": "skill", "name": "s", "path": "/s/SKILL.md"},
]
UNSET = dict.fromkeys
ITEMS = [
    {"type": "userMessage", "clientId": "c", "content": INPUTS},
    {"type": "hookPrompt", "fragments": [{"text": "t", "hookRunId": "r"}]},
    {"type": "plan", "text": "p"},
    {"type": "reasoning", "summary": ["s"], "content": ["c"]},
    {"type": "functionCallOutput", "name": "f", "namespace": None, "output": "o"},
    {"type": "commandExecution", "command": "cat 'é x'", "cwd": "/a b/é", "source": "userShell", "status": "declined"}
    | {"commandActions": [{"type": "listFiles", "command": "ls", "path": None}], "durationMs": 1234}
    | UNSET(("pluginId", "scriptPath", "processId", "aggregatedOutput", "exitCode")),
    {"type": "fileChange", "status": "failed", "changes": [{"path": "/a", "kind": {"type": "delete"}, "diff": "a\n"}]},
    {"type": "mcpToolCall", "server": "s", "tool": "t", "status": "completed", "arguments": {"a_b": 1}, "durationMs": 5}
    | {"result": {"content": [{"type": "text", "text": "r"}], "structuredContent": {"c": 1}, "_meta": None}}
    | UNSET(("environmentId", "appContext", "mcpAppUi", "pluginId", "readOnlyHint", "error")),
    {"type": "collabAgentToolCall", "tool": "spawnAgent", "status": "completed", "senderThreadId": THREAD}
    | {"receiverThreadIds": [CHILD], "agentsStates": {CHILD: {"status": "errored", "message": "m"}}}
    | {"prompt": "p", "model": "m", "reasoningEffort": "low"},
    {"type": "webSearch", "query": "q", "action": {"type": "openPage", "url": "https://example.com"}, "results": None},
    {"type": "imageView", "path": "/a b.png"},
    {"type": "enteredReviewMode", "review": "changes"},
    {"type": "exitedReviewMode", "review": "Fine."},
    {"type": "contextCompaction"},
    {"type": "agentMessage", "text": "a\u2028b", "phase": "final_answer"}
    | UNSET(("moderation", "memoryCitation", "delivery", "questions")),
]
ITEMS = [item | {"id": f"i{index}", "startedAtMs": 1, "completedAtMs": 2} for index, item in enumerate(ITEMS)]


async def store(rig):
    app = App(str(rig.home))
    settings = Settings(
        "scripted", "scripted", str(rig.cwd), [str(rig.cwd)], "never", "user", {"type": "dangerFullAccess"}
    )
    thread = app.get(Threads).create(Origin(THREAD, THREAD, 1_700_000_000_000, "tests"), settings)
    for turn_id in ("kept", "dropped"):
        turn = {"id": turn_id, "rootTurnId": turn_id, "items": [], "itemsView": "notLoaded", "status": "inProgress"}
        turn |= {"error": None, "startedAt": 1, "completedAt": None, "durationMs": None}
        thread.commit(records.TurnStarted(turn))
        thread.commit(records.ContextAdded(turn_id, message("user", "hi")))
        for item in ITEMS:
            thread.commit(records.ItemStarted(turn_id, item))
            thread.commit(records.ItemCompleted(turn_id, item))
        thread.commit(records.ContextReplaced([message("user", "summary")], "summary"))
        await thread.end_turn(records.TurnEnded(turn | {"status": "completed"}))
    thread.commit(records.Reverted(["dropped"]))
    await app.aclose()
    return thread.rollout.path


@pytest.mark.differs("runs both servers itself")
@pytest.mark.parametrize("command", [None, REFERENCE], ids=["ours", "codex"])
async def test_every_kind_of_item_reads_back_as_it_was_written(rig, command):
    await store(rig)
    server = await rig.start(command=command)
    assert (await resume(server, THREAD))["thread"]["turns"][0]["items"] == ITEMS


@pytest.mark.random
@pytest.mark.confined
async def test_a_line_of_any_wrong_shape_costs_at_most_itself(rig):
    path = await store(rig)
    with open(path, "rb") as file:
        lines = [orjson.loads(data) for data in file]
    chance, refused = seeded("rollouts"), 0
    for _ in range(rounds(600)):
        at = chance.randrange(len(lines))
        holder, key = chance.choice(list(places(damaged := copy.deepcopy(lines[at]))))
        holder[key] = chance.choice([None, [], {}, 7, "x", [None], {"type": []}])
        with open(path, "wb") as file:
            file.writelines(orjson.dumps(line) + b"\n" for line in [*lines[:at], damaged, *lines[at + 1 :]])
        try:
            chain = Chain(path, lambda _: None)
        except RpcError:
            refused += 1
            assert at == 0
            continue
        stored = reading.StoredThread(chain)
        stored.catch_up()
        kept = [turn for turn in stored.turns(stored.outline.spans) if turn["id"] == "kept"]
        # Under a wrong id that is still a string, the items belong to no turn.
        assert (kept and len(kept[0]["items"]) >= len(ITEMS) - 1) or (key, holder[key]) == ("turn_id", "x") or not at
        assert stored.history().context or lines[at]["type"] in ("response_item", "compacted"), damaged
        assert turns_page(stored, {"itemsView": "summary", "limit": 100})["data"]
        assert summarize(chain).has_turns and any(replaying.replay(chain, 0))
        closing_records(stored.chain, stored.outline)
    assert refused < rounds(100)


@pytest.mark.parametrize(
    "line",
    [
        {"type": "response_item", "payload": {"type": "message", "role": "user", "content": [0]}},
        {"type": "response_item", "payload": {"type": "message", "role": "user"}},
        {"type": "response_item", "payload": {"type": "additional_tools", "role": "developer", "tools": []}},
        {"type": "response_item", "payload": {"type": "function_call", "name": [], "call_id": {}, "arguments": ""}},
        {"type": "turn_context", "appserver_seq": 1e300, "payload": {}},
        {"type": "event_msg", "payload": {"type": "task_complete", "turn_id": "a", "completed_at": 1e300}},
        *(
            {"type": "event_msg", "payload": {"type": "token_count", "info": info}}
            for count in (["x"], None, 2**64 - 1)
            for info in [{"total_token_usage": {"input_tokens": count}, "last_token_usage": {}}]
        ),
    ],
)
@pytest.mark.differs("our own guarantee")
async def test_a_thread_goes_on_past_a_line_of_a_wrong_shape(rig, server, line):
    await server.turn(thread := await server.thread())
    path = (await server("thread/read", {"threadId": thread}))["thread"]["path"]
    await server.close()
    with open(path, "ab") as file:
        file.write(orjson.dumps(line) + b"\n")
    server, on_it = await rig.start(), {"threadId": thread}
    await server("thread/fork", on_it)
    await server("thread/resume", on_it)
    assert (await server.turn(thread))["status"] == "completed"
    latest = (await server("agentSession/subscribe", on_it | {"afterSequence": 0}))["sequence"]
    await server.wait(lambda message: message.get("params", {}).get("event", {}).get("sequence") == latest)
    await server("thread/rollback", on_it | {"numTurns": 2})
