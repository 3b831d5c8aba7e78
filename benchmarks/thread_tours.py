"""The methods of threads and turns."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from appserver.testing import respond, shell, stall, text
from benchmarks.tour import REPEATS, Lap, Tour, as_json, said, touring


async def _talked(t: Tour, turns: int) -> dict[str, str]:
    thread = await t.server.thread(config={"model_context_window": 100_000_000})
    for _ in range(turns):
        t.rig.model.will(respond(text(t.run.prose(100))))
        await t.run.finish(t.server, thread, f"needle {t.run.prose(20)}")
    return {"threadId": thread}


@touring()
async def reading(t: Tour) -> AsyncIterator[Lap]:
    for _ in range(t.run.n(10)):
        await _talked(t, 1)
    on = await _talked(t, t.run.n(10))

    async def lap() -> None:
        await t("thread/list")
        await t("thread/loaded/list")
        await t("thread/read", **on, includeTurns=True)
        await t("getConversationSummary", conversationId=on["threadId"])
        assert (await t("thread/search", searchTerm="needle"))["data"]
        await t("thread/search/stream", searchTerm="needle")
        for cancel in ("thread/search/cancel", "thread/search/stream/cancel", "thread/sample/cancel"):
            await t(cancel, requestId=0)
        await t("agentSession/subscribe", **on)
        await t("agentSession/unsubscribe", **on)
        await t("rollout/compress")

    yield lap


@touring()
async def paging(t: Tour) -> AsyncIterator[Lap]:
    """Each lap reads the next page, as a client that scrolls does."""
    # 25 turns fill a default page of turns or of the timeline.
    turns = min(t.run.n(5), 25)
    on, cursors = await _talked(t, REPEATS * turns), {}

    async def next_page(method: str, per_turn: int, **params: Any) -> Any:
        page = await t(method, **on, **params, limit=per_turn * turns, cursor=cursors.get(method))
        assert len(page["data"]) == per_turn * turns
        cursors[method] = page["nextCursor"]
        return page["data"]

    async def lap() -> None:
        await next_page("thread/turns/list", 1)
        entry = (await next_page("thread/items/list", 2))[0]
        await t("thread/items/read", **on, turnId=entry["turnId"], itemIds=[entry["item"]["id"]])
        await next_page("thread/timeline/list", 4)
        await next_page("thread/searchOccurrences", 1, searchTerm="needle")

    yield lap


@touring()
async def editing(t: Tour) -> AsyncIterator[Lap]:
    async def lap() -> None:
        on = await _talked(t, t.run.n(3) + 2)
        await t("thread/name/set", **on, name=t.run.prose(3))
        await t("thread/metadata/update", **on, gitInfo={"branch": t.run.prose(1)})
        message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": t.run.prose(50)}]}
        await t("thread/inject_items", **on, items=[message])
        fork = (await t("thread/fork", **on))["thread"]
        await t("thread/delete", threadId=fork["id"])
        await t("thread/revert", **on, beforeTurnId=fork["turns"][-1]["id"])
        await t("thread/rollback", **on, numTurns=1)
        await t("thread/archive", **on)
        await t("thread/unarchive", **on)
        await t("thread/resume", **on)
        await t("thread/unsubscribe", **on)

    yield lap


@touring()
async def organizing(t: Tour) -> AsyncIterator[Lap]:
    on = await _talked(t, 1)
    for _ in range(t.run.n(10)):
        await t.server("project/create", {"name": "p", "roots": [], "idempotencyKey": t.run.prose(4)})
        await t.server("threadSection/create", {"name": t.run.prose(2)})

    async def lap() -> None:
        section = {"sectionId": (await t("threadSection/create", name="s"))["section"]["id"]}
        await t("threadSection/update", **section, name="t")
        await t("thread/section/move", **on, **section)
        await t("threadSection/list")
        await t("threadSection/delete", **section)
        first = (await t("project/create", name="p", roots=[], idempotencyKey=t.run.prose(4)))["project"]["id"]
        made = await t("project/import", name="q", roots=[], idempotencyKey=t.run.prose(4), threads=[on["threadId"]])
        project = {"projectId": made["project"]["id"]}
        await t("project/update", **project, name="r")
        await t("project/move", **project, beforeProjectId=first)
        await t("project/read", **project)
        await t("project/list")
        await t("project/delete", **project)
        identity = {"attachmentType": "pr", "identityKey": "1"}
        await t("thread/attachment/add", **on, **identity, payload=t.run.prose(20))
        await t("thread/attachment/list", **on)
        await t("thread/attachmentOwner/list", **identity)
        await t("thread/attachment/remove", **on, **identity)
        for state in ("read", "unread"):
            seen = (await t.server("thread/read", on))["readState"]["revision"]
            await t("thread/readState/update", **on, operation={"type": state}, expectedRevision=seen)

    yield lap


@touring()
async def steering(t: Tour) -> AsyncIterator[Lap]:
    model = t.rig.model

    async def lap() -> None:
        on = {"threadId": (await t("thread/start", cwd=str(t.rig.cwd), approvalPolicy="never"))["thread"]["id"]}
        await t("turn/start", "turn/completed", **on, input=said("go"))
        await t("thread/settings/update", "thread/settings/updated", **on, effort="high")
        # A steer may make the server ask again.
        model.will(stall(text("working")), stall())
        since, turn = len(t.server.log), await t.server.begin(on["threadId"])
        await t.server.event("item/agentMessage/delta", since)
        await t("turn/settings/update", **on, turnId=turn, effort="low")
        await t("thread/increment_elicitation", **on)
        await t("thread/decrement_elicitation", **on)
        added = [await t("thread/queue/add", **on, input=said(key), clientUserMessageId=key) for key in "ab"]
        first, second = (each["queuedSubmission"]["id"] for each in added)
        await t("thread/queue/update", **on, queuedSubmissionId=first, input=said("c"))
        await t("thread/queue/reorder", **on, queuedSubmissionIds=[second, first])
        await t("thread/queue/list", **on)
        await t("thread/queue/delete", **on, queuedSubmissionId=second)
        # Last, since the request that it causes would be charged to the calls after it.
        await t("turn/steer", **on, expectedTurnId=turn, input=said("also"))
        await t("turn/interrupt", "turn/completed", **on, turnId=turn)
        model.script.clear()
        await t("thread/queue/start", "turn/completed", **on)
        await t("thread/goal/set", **on, objective="finish", status="paused")
        await t("thread/goal/get", **on)
        await t("thread/goal/clear", **on)
        await t("thread/prepareApprovedPlan", **on, markdown=t.run.prose(t.run.n(100)))
        await t("collaborationMode/list")

    yield lap


@touring()
async def side_work(t: Tour) -> AsyncIterator[Lap]:
    model = t.rig.model

    async def lap() -> None:
        on = await _talked(t, t.run.n(2))
        last = (await t.server.turn(on["threadId"]))["id"]
        await t("thread/sample", **on, expectedTurnId=last, prompt="aside")
        await t("thread/prediction/request", "thread/prediction/updated", **on, sourceTurnId=last)
        await t("thread/compact/start", "turn/completed", **on)
        await t("review/start", "turn/completed", **on, target={"type": "custom", "instructions": "look"})
        await t("thread/shellCommand", "turn/completed", **on, command="true")
        model.will(respond(*(shell("sleep 60", yield_time_ms=250) for _ in range(2))))
        await t.run.finish(t.server, on["threadId"])
        running = (await t("thread/backgroundTerminals/list", **on))["data"][0]["processId"]
        await t("thread/backgroundTerminals/terminate", **on, processId=running)
        await t("thread/backgroundTerminals/clean", **on)

        on = {"threadId": await t.server.thread(approvalPolicy="on-request", approvalsReviewer="auto_review")}
        item = {"type": "function_call", "call_id": "c", "name": "exec_command", "arguments": as_json(cmd="true")}
        await t.server("thread/inject_items", on | {"items": [item]})
        verdict = {"risk_level": "high", "user_authorization": "low", "rationale": "no"}
        model.will(respond(text(as_json(outcome="deny", **verdict))))
        await t("thread/guardianReview", **on)
        since = len(t.server.log)
        model.will(respond(shell("true", sandbox_permissions="require_escalated")))
        model.will(respond(text(as_json(outcome="deny", **verdict))))
        await t.run.finish(t.server, on["threadId"])
        denial = await t.server.event("item/autoApprovalReview/completed", since)
        event = {"id": denial["reviewId"], "status": "denied", "action": denial["action"] | {"source": "unified_exec"}}
        await t("thread/approveGuardianDeniedAction", **on, event=event)

    yield lap


@touring()
async def memory(t: Tour) -> AsyncIterator[Lap]:
    on = await _talked(t, 1)

    async def lap() -> None:
        for mode in ("disabled", "enabled"):
            await t("thread/memoryMode/set", **on, mode=mode)
        await t("thread/memory/read", **on)
        await t("memory/status")
        await t("memory/reset")

    yield lap


@touring("realtime_conversation")
async def realtime(t: Tour) -> AsyncIterator[Lap]:
    heard: asyncio.Queue[Any] = asyncio.Queue()

    async def listen(socket: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            async for message in socket:
                if '"session.update"' in message:
                    await socket.send(as_json(type="session.updated", session={"id": "s", "instructions": ""}))
                heard.put_nowait(message)

    async def lap() -> None:
        on = {"threadId": await t.server.thread()}
        await t("thread/realtime/listVoices")
        await t("thread/realtime/start", "thread/realtime/started", **on, outputModality="audio")
        audio = {"data": "AAAA" * t.run.n(1000), "sampleRate": 24000, "numChannels": 1}
        await t("thread/realtime/appendAudio", **on, audio=audio)
        await t("thread/realtime/appendText", **on, text="typed")
        await t("thread/realtime/appendSpeech", **on, text="spoken")
        while "spoken" not in await asyncio.wait_for(heard.get(), 30):
            pass
        await t("thread/realtime/stop", "thread/realtime/closed", **on)
        await t("thread/realtime/list", **on)

    async with serve(listen, "127.0.0.1", 0) as listener:
        url = f"ws://127.0.0.1:{next(iter(listener.sockets)).getsockname()[1]}"
        # Anthropic has no Realtime API.
        t.run.wire_api = t.run.wire_api.replace("anthropic", "responses")
        t.run.configure(f'experimental_realtime_ws_base_url = "{url}"', 'experimental_bearer_token = "key"')
        yield lap


WORKLOADS = (reading, paging, editing, organizing, steering, side_work, memory, realtime)
