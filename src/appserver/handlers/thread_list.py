"""Listing and searching threads."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError
from appserver.providers.provider import DEFAULT_PROVIDER
from appserver.rpc.methods import Context, method
from appserver.threads.index.queries import list_threads, search_threads

if TYPE_CHECKING:
    from appserver.protocol.history import (
        ThreadListParams,
        ThreadListResponse,
        ThreadSearchCancelParams,
        ThreadSearchCancelResponse,
        ThreadSearchParams,
        ThreadSearchResponse,
        ThreadSearchResult,
    )
    from appserver.runtime.peer import Peer


@method("thread/list")
async def list_stored(ctx: Context, params: ThreadListParams) -> ThreadListResponse:
    """Page through the stored threads, newest first unless told otherwise."""
    providers = params.get("modelProviders")
    is_of_kin = params.get("parentThreadId") or params.get("ancestorThreadId") or params.get("attachedToThreadId")
    if providers is None and not is_of_kin:
        providers = [ctx.app.get(ConfigStore).load().get("model_provider", default=DEFAULT_PROVIDER)]
    return await list_threads(ctx.app, params, providers or [])


class _Searches:
    def __init__(self, peer: Peer) -> None:
        # By whether they stream, and their request's id.
        self.running: dict[tuple[bool, int | str], asyncio.Future[ThreadSearchResponse]] = {}


async def _search(
    ctx: Context, params: ThreadSearchParams, report: Callable[[list[ThreadSearchResult]], None] | None
) -> ThreadSearchResponse:
    running, key = ctx.peer.get(_Searches).running, (bool(report), ctx.request_id)
    search = running[key] = asyncio.ensure_future(search_threads(ctx.app, params, report))
    try:
        await asyncio.wait([search])
    finally:
        search.cancel()
        running.pop(key, None)
    if search.cancelled():
        raise RpcError("thread search cancelled")
    return search.result()


def _cancel(ctx: Context, streams: bool, request_id: int | str) -> None:
    if search := ctx.peer.get(_Searches).running.get((streams, request_id)):
        search.cancel()


@method("thread/search", experimental=True)
async def search(ctx: Context, params: ThreadSearchParams) -> ThreadSearchResponse:
    """Find the threads whose messages hold some text."""
    return await _search(ctx, params, None)


@method("thread/search/stream", experimental=True)
async def search_and_stream(ctx: Context, params: ThreadSearchParams) -> ThreadSearchResponse:
    """Like `thread/search`, with each batch of matches sent as `thread/search/partial` when it is found."""

    def report(results: list[ThreadSearchResult]) -> None:
        ctx.peer.notify("thread/search/partial", {"requestId": ctx.request_id, "data": results})

    return await _search(ctx, params, report)


# Both are async so that they queue behind a search that came in the same read.
@method("thread/search/cancel", experimental=True)
async def cancel_search(ctx: Context, params: ThreadSearchCancelParams) -> ThreadSearchCancelResponse:
    """End a `thread/search` of this connection with an error."""
    _cancel(ctx, False, params["requestId"])
    return {}


@method("thread/search/stream/cancel", experimental=True)
async def cancel_stream(ctx: Context, params: ThreadSearchCancelParams) -> ThreadSearchCancelResponse:
    """End a `thread/search/stream` of this connection with an error."""
    _cancel(ctx, True, params["requestId"])
    return {}
