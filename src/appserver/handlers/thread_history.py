"""Reading a thread's history, and changing it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.agent.runner import Runner
from appserver.protocol.errors import RpcError
from appserver.rpc import catalog
from appserver.rpc.methods import Context, method
from appserver.runtime.clock import iso_time
from appserver.scopes.keys import THREAD
from appserver.threads import editing, ids, matching, paging, reverting
from appserver.threads.labels import label
from appserver.threads.loading import resolve
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.promptly import promptly
from appserver.threads.reader import Reader
from appserver.threads.registry import Threads
from appserver.threads.rollout.meta import stored_source
from appserver.threads.summary import describe, summarize
from appserver.threads.views import live_view

if TYPE_CHECKING:
    from appserver.protocol.history import (
        GetConversationSummaryParams,
        GetConversationSummaryResponse,
        ThreadInjectItemsParams,
        ThreadInjectItemsResponse,
        ThreadItemsListParams,
        ThreadItemsListResponse,
        ThreadItemsReadParams,
        ThreadItemsReadResponse,
        ThreadRevertParams,
        ThreadRevertResponse,
        ThreadRollbackParams,
        ThreadRollbackResponse,
        ThreadSearchOccurrencesParams,
        ThreadSearchOccurrencesResponse,
        ThreadTurnsListParams,
        ThreadTurnsListResponse,
    )
    from appserver.protocol.threads import Thread, ThreadReadParams, ThreadReadResponse
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import StoredThread

_MAX_ITEM_IDS = 100


def _stored_threads(ctx: Context, thread_id: str, wanted: str) -> Threads:
    threads = ctx.app.get(Threads)
    if (thread := threads.loaded.get(thread_id)) and not thread.rollout:
        raise RpcError(f"ephemeral threads do not support {wanted}")
    return threads


@method("thread/read", scope=THREAD)
async def read(ctx: Context, params: ThreadReadParams) -> ThreadReadResponse:
    """Read a thread without loading it."""
    view = await describe(ctx.app, params["threadId"])
    if params.get("includeTurns"):
        view["turns"] = await _stored_threads(ctx, view["id"], "includeTurns").turns(view["id"])
    is_tracked = view["preview"] and not view["ephemeral"]
    return {"thread": view, "readState": ctx.app.get(ReadStates).of([view["id"]])[view["id"]] if is_tracked else None}


@method("thread/turns/list")
async def list_turns(ctx: Context, params: ThreadTurnsListParams) -> ThreadTurnsListResponse:
    """Page through a thread's turns, newest first unless told otherwise."""
    threads = _stored_threads(ctx, params["threadId"], "thread/turns/list")
    return await threads.read(params["threadId"], lambda stored: paging.turns_page(stored, params))


@method("thread/items/list")
async def list_items(ctx: Context, params: ThreadItemsListParams) -> ThreadItemsListResponse:
    """Page through the items of a thread or of one turn, oldest first unless told otherwise."""
    threads = _stored_threads(ctx, params["threadId"], "thread/items/list")
    return await threads.read(params["threadId"], lambda stored: paging.items_page(stored, params))


@method("thread/items/read", experimental=True)
async def read_items(ctx: Context, params: ThreadItemsReadParams) -> ThreadItemsReadResponse:
    """Read some items of one turn in full."""
    turn_id, wanted = params["turnId"], params["itemIds"]
    if not 1 <= len(wanted) <= _MAX_ITEM_IDS:
        raise RpcError(f"itemIds must contain 1 to {_MAX_ITEM_IDS} IDs")

    def work(stored: StoredThread) -> ThreadItemsReadResponse:
        span = stored.outline.by_id.get(turn_id)
        items = stored.for_page([span])[0][turn_id] if span else []
        return {"data": [paging.entry(turn_id, item, {}) for item in items if item["id"] in wanted]}

    return await _stored_threads(ctx, params["threadId"], "thread/items/read").read(params["threadId"], work)


@method("thread/searchOccurrences", experimental=True)
async def search_occurrences(ctx: Context, params: ThreadSearchOccurrencesParams) -> ThreadSearchOccurrencesResponse:
    """Find each place where one thread's messages hold some text."""
    threads = _stored_threads(ctx, params["threadId"], "thread/searchOccurrences")
    return await threads.read(params["threadId"], lambda stored: matching.occurrences(stored, params))


@method("thread/inject_items", scope=THREAD)
async def inject_items(ctx: Context, params: ThreadInjectItemsParams) -> ThreadInjectItemsResponse:
    """Add Responses items to what a thread's model sees, without starting a turn."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    if not params["items"]:
        raise RpcError("items must not be empty")
    # These params take any JSON, whereas those of thread/resume know what a Responses item is.
    check = catalog.route("thread/resume").validate
    for index, item in enumerate(params["items"]):
        try:
            check({"threadId": thread.id, "history": [item]})
        except RpcError as error:
            cause = error.message.removeprefix("Invalid request: ").replace("history[0].", "")
            raise RpcError(f"items[{index}] is not a valid response item: {cause}") from None
    await editing.inject(thread, params["items"])
    return {}


@method("thread/revert", scope=THREAD)
async def revert(ctx: Context, params: ThreadRevertParams) -> ThreadRevertResponse:
    """Drop a turn and all after it, interrupting the one that runs. Files stay as they are."""
    threads = _stored_threads(ctx, params["threadId"], "thread/revert")
    thread = threads.live(params["threadId"])

    def from_there(stored: StoredThread) -> list[Span]:
        spans = stored.outline.spans
        return spans[spans.index(stored.span(params["beforeTurnId"])) :]

    with thread.busy():
        if thread.get(Runner).turn:
            await threads.read(thread.id, from_there)
            await thread.get(Runner).make_way()
        await reverting.revert(thread, from_there)
        turns_cursor, items_cursor = await threads.read(thread.id, paging.backwards_cursors)
        view = await describe(ctx.app, thread.id)
    ctx.after(lambda: ctx.app.broadcast("thread/reverted", {"threadId": thread.id}))
    return {"thread": view, "turnsBackwardsCursor": turns_cursor, "itemsBackwardsCursor": items_cursor}


@method("thread/rollback", scope=THREAD)
async def rollback(ctx: Context, params: ThreadRollbackParams) -> ThreadRollbackResponse:
    """Drop a thread's last turns, as Codex 0.129 does. Files stay as they are."""
    if not params["numTurns"]:
        raise RpcError("numTurns must be >= 1")
    threads = _stored_threads(ctx, params["threadId"], "thread/rollback")
    thread = threads.live(params["threadId"])
    with thread.busy():
        await reverting.revert(thread, lambda stored: stored.outline.spans[-params["numTurns"] :])
        return {"thread": {**await describe(ctx.app, thread.id), "turns": await threads.turns(thread.id)}}


@method("getConversationSummary", listed=False)
async def get_summary(ctx: Context, params: GetConversationSummaryParams) -> GetConversationSummaryResponse:
    """Describe a stored thread, by its id or by the path of its rollout."""
    given: Any = params
    reader, thread = ctx.app.get(Reader), ctx.app.get(Threads).loaded.get(given.get("conversationId"))
    loaded = (live_view(thread), thread.origin.created_ms, thread.updated_ms) if thread and thread.rollout else None

    def stored() -> tuple[Thread, int, int]:
        if "rolloutPath" in given:
            path = resolve(ctx.app, given["rolloutPath"])[1]
        else:
            path = reader.locate(ids.checked(given["conversationId"]), "no rollout found for conversation id {}")
        summary = summarize(chain := reader.chain(path))
        return summary.view, chain.origin.created_ms, summary.updated_ms

    def work() -> GetConversationSummaryResponse:
        view, created_ms, updated_ms = loaded or stored()
        label(ctx.app, [view])
        git = view["gitInfo"]
        return {
            "summary": {
                "conversationId": view["id"],
                "path": view["path"] or "",
                "preview": view["preview"],
                "timestamp": iso_time(created_ms),
                "updatedAt": iso_time(updated_ms),
                "modelProvider": view["modelProvider"],
                "cwd": view["cwd"],
                "cliVersion": view["cliVersion"],
                "source": stored_source(view["source"]),
                "gitInfo": git and {"sha": git["sha"], "branch": git["branch"], "origin_url": git["originUrl"]},
            }
        }

    return await promptly(work)
