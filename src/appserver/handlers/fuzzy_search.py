"""Fuzzy file search, one query at a time or as a session."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import SEARCH_SESSION
from appserver.workspace.search.finder import Finder, check_limits

if TYPE_CHECKING:
    from appserver.protocol.search import (
        FuzzyFileSearchParams,
        FuzzyFileSearchResponse,
        FuzzyFileSearchSessionStartParams,
        FuzzyFileSearchSessionStartResponse,
        FuzzyFileSearchSessionStopParams,
        FuzzyFileSearchSessionStopResponse,
        FuzzyFileSearchSessionUpdateParams,
        FuzzyFileSearchSessionUpdateResponse,
    )
    from appserver.runtime.peer import Peer


class _Searches:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.by_token: dict[str, asyncio.Task[object]] = {}
        self.sessions: dict[str, tuple[list[str], asyncio.Task[None]]] = {}

    def ask(self, session: str, roots: list[str], query: str) -> None:
        check_limits(roots, query)
        self.stop(session)
        self.sessions[session] = roots, self._peer.spawn(self._answer(session, roots, query))

    def stop(self, session: str) -> None:
        if session in self.sessions:
            self.sessions.pop(session)[1].cancel()

    async def _answer(self, session: str, roots: list[str], query: str) -> None:
        try:
            files = await self._peer.app.get(Finder).search(roots, query)
        except RpcError as error:
            self._peer.notify("warning", {"threadId": None, "message": error.message})
            files = []
        self._peer.notify("fuzzyFileSearch/sessionUpdated", {"sessionId": session, "query": query, "files": files})
        self._peer.notify("fuzzyFileSearch/sessionCompleted", {"sessionId": session})


@method("fuzzyFileSearch")
async def search(ctx: Context, params: FuzzyFileSearchParams) -> FuzzyFileSearchResponse:
    """Find files and folders by part of their path. A later search with the same token ends this one, empty."""
    running, token = ctx.peer.get(_Searches).by_token, params["cancellationToken"]
    work = ctx.app.get(Finder).search(params["roots"] if params["query"] else [], params["query"])
    if token is None:
        return {"files": await work}
    if token in running:
        running[token].cancel()
    task = running[token] = asyncio.create_task(work)
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
        if running.get(token) is task:
            del running[token]
    return {"files": [] if task.cancelled() else task.result()}


@method("fuzzyFileSearch/sessionStart", scope=SEARCH_SESSION, experimental=True)
def start_session(ctx: Context, params: FuzzyFileSearchSessionStartParams) -> FuzzyFileSearchSessionStartResponse:
    """Begin to read the roots, ready for queries."""
    if not params["sessionId"]:
        raise RpcError("sessionId must not be empty")
    ctx.peer.get(_Searches).ask(params["sessionId"], params["roots"], "")
    return {}


@method("fuzzyFileSearch/sessionUpdate", scope=SEARCH_SESSION, experimental=True)
def update_session(ctx: Context, params: FuzzyFileSearchSessionUpdateParams) -> FuzzyFileSearchSessionUpdateResponse:
    """Replace a session's query. Results come as `fuzzyFileSearch/sessionUpdated`."""
    searches, session = ctx.peer.get(_Searches), params["sessionId"]
    if session not in searches.sessions:
        raise RpcError(f"fuzzy file search session not found: {session}")
    searches.ask(session, searches.sessions[session][0], params["query"])
    return {}


@method("fuzzyFileSearch/sessionStop", scope=SEARCH_SESSION, experimental=True)
def stop_session(ctx: Context, params: FuzzyFileSearchSessionStopParams) -> FuzzyFileSearchSessionStopResponse:
    """End a session."""
    ctx.peer.get(_Searches).stop(params["sessionId"])
    return {}
