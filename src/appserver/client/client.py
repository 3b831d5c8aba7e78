"""An async client for programs."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict, Unpack

from appserver.client.endpoint import Endpoint, Json, result_of, user_input
from appserver.client.links import APPSERVER, Link, LocalLink, ProcessLink, SocketLink
from appserver.protocol.errors import INTERNAL_ERROR, METHOD_NOT_FOUND, STREAM_ENDED, RpcError
from appserver.runtime import log
from appserver.runtime.app import App
from appserver.version import VERSION

if TYPE_CHECKING:
    from appserver.embedding import Server
    from appserver.protocol.events import AgentSessionEventNotification
    from appserver.protocol.threads import ThreadStartParams
    from appserver.protocol.user_input import UserInput

_MAX_UNREAD = 10_000
_PERMISSIONS = "item/permissions/requestApproval"


class Message(NamedTuple):
    """A notification or a request from the server."""

    method: str
    params: Json


# True or False, or one of the protocol's decisions, such as "acceptForSession".
Decision = bool | str | Json


class Options(TypedDict, total=False):
    # Decides whether a command, a patch, a permission or an MCP tool may go ahead. Without it, none may.
    on_approval: Callable[[Message], Decision | Awaitable[Decision]]
    # Gives the result for any other request from the server, such as `item/tool/call`.
    on_request: Callable[[Message], Any]
    name: str
    capabilities: Mapping[str, Any]


class _Feed(NamedTuple):
    wants: Callable[[Message], bool]
    unread: deque[Message]
    arrived: asyncio.Event


class Client(Endpoint):
    """Open one with `spawn`, `connect` or `in_process`. It raises ConnectionError once the server has gone."""

    def __init__(self, link: Link, options: Options) -> None:
        super().__init__(link)
        self._options = options
        self._responses: dict[int, asyncio.Future[Json | None]] = {}
        self._answering: dict[Any, asyncio.Task[None]] = {}
        self._feeds: dict[object, _Feed] = {}
        self._subscriptions: dict[str, asyncio.Future[Json | None]] = {}
        self._may_read = asyncio.Event()
        self._closing = self._gone = False

    @classmethod
    @contextlib.asynccontextmanager
    async def spawn(
        cls,
        *arguments: str,
        command: Sequence[str] = APPSERVER,
        env: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> AsyncIterator[Self]:
        """A server in a subprocess. `env` replaces its environment."""
        link = await ProcessLink.spawn([*command, "app-server", *arguments], env=env)
        async with cls._over(link, options) as client:
            yield client

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, url: str, token: str | None = None, **options: Unpack[Options]) -> AsyncIterator[Self]:
        """A server that listens at `ws://IP:PORT` or `unix://[PATH]`."""
        async with cls._over(await SocketLink.connect(url, token), options) as client:
            yield client

    @classmethod
    @contextlib.asynccontextmanager
    async def in_process(
        cls,
        server: Server | None = None,
        *,
        home: str | None = None,
        config: Sequence[str] = (),
        **options: Unpack[Options],
    ) -> AsyncIterator[Self]:
        """A server on this event loop, with the additions of `server`. `config` holds `-c` pairs."""
        app = App(home, config)
        if server:
            app.additions = server.additions
        async with cls._over(LocalLink(app), options) as client:
            yield client

    @classmethod
    @contextlib.asynccontextmanager
    async def _over(cls, link: Link, options: Options) -> AsyncIterator[Self]:
        async with contextlib.aclosing(cls(link, options)) as client:
            await client._shake_hands(options.get("name", "appserver"), VERSION, options.get("capabilities", {}))
            yield client

    async def request(self, method: str, params: Any = None) -> Any:
        return await self._request(method, params, asyncio.get_running_loop().create_future())

    async def _request(self, method: str, params: Any, waiting: asyncio.Future[Json | None]) -> Any:
        if not self._gone:
            request_id = self.send(method, params)
            self._responses[request_id] = waiting
            self._may_read.set()
            try:
                if response := await waiting:
                    return result_of(response)
            finally:
                del self._responses[request_id]
        raise ConnectionError("the server closed the connection")

    async def start_thread(self, **params: Unpack[ThreadStartParams]) -> str:
        """Takes the params of `thread/start`, and gives the thread's id."""
        return str((await self.request("thread/start", params))["thread"]["id"])

    async def turn(self, thread: str, prompt: str | list[UserInput], **params: Any) -> AsyncGenerator[Message]:
        """Runs a turn and gives its notifications, the last being `turn/completed`. Leaving early does not stop it."""
        with self._feed(lambda message: message.params.get("threadId") == thread) as messages:
            started = await self.request("turn/start", {"threadId": thread, "input": user_input(prompt), **params})
            turn = started["turn"]["id"]
            async for message in messages:
                about = message.params.get("turnId") or message.params.get("turn", {}).get("id")
                if about in (turn, None):
                    yield message
                    if message.method == "turn/completed":
                        return

    async def events(self, thread: str, after: int | None = None) -> AsyncGenerator[AgentSessionEventNotification]:
        """A thread's numbered events: those past `after`, or from now on. Use one per thread at a time.

        Raises RpcError, after the last event that came, if the server cannot go on with them.
        """
        subscribed = self._subscriptions[thread] = asyncio.get_running_loop().create_future()

        def wants(message: Message) -> bool:
            if message.method == "warning":
                is_ours = message.params.get("threadId") == thread and message.params["message"].startswith(
                    STREAM_ENDED
                )
            else:
                is_ours = message.method == "agentSession/event" and message.params["event"]["threadId"] == thread
            # What comes before the response belongs to an earlier subscription.
            return is_ours and subscribed.done() and self._subscriptions.get(thread) is subscribed

        with self._feed(wants) as messages:
            try:
                await self._request("agentSession/subscribe", {"threadId": thread, "afterSequence": after}, subscribed)
                async for message in messages:
                    if message.method == "warning":
                        raise RpcError(message.params["message"], INTERNAL_ERROR)
                    event: Any = message.params
                    yield event
            finally:
                # A loop that was left is closed later, perhaps after the next one has subscribed.
                if self._subscriptions.get(thread) is subscribed:
                    del self._subscriptions[thread]
                    if not self._gone and not self._closing:
                        self.send("agentSession/unsubscribe", {"threadId": thread})

    def notifications(self, *methods: str) -> contextlib.AbstractContextManager[AsyncIterator[Message]]:
        """Collects the notifications of these methods, or of all, from the start of a `with` block."""
        return self._feed(lambda message: not methods or message.method in methods)

    async def aclose(self) -> None:
        self._closing = True
        self._may_read.set()
        await super().aclose()

    @contextlib.contextmanager
    def _feed(self, wants: Callable[[Message], bool]) -> Iterator[AsyncIterator[Message]]:
        key = object()
        feed = self._feeds[key] = _Feed(wants, deque(), asyncio.Event())
        try:
            yield self._drain(feed)
        finally:
            del self._feeds[key]
            self._may_read.set()

    async def _drain(self, feed: _Feed) -> AsyncIterator[Message]:
        while feed.unread or not self._gone:
            if feed.unread:
                yield feed.unread.popleft()
            else:
                self._may_read.set()
                feed.arrived.clear()
                await feed.arrived.wait()
        raise ConnectionError("the server closed the connection")

    def _is_ahead(self) -> bool:
        """Reading pauses for a slow consumer, unless somebody waits for something that has yet to be read."""
        backlogs = [len(feed.unread) for feed in self._feeds.values()]
        return bool(backlogs) and min(backlogs) > _MAX_UNREAD and not self._responses and not self._closing

    async def _take(self, messages: list[Any]) -> None:
        for message in messages:
            if "method" not in message:
                if (waiting := self._responses.get(message["id"])) and not waiting.done():
                    waiting.set_result(message)
            elif "id" not in message:
                self._hear(Message(message["method"], message.get("params") or {}))
            elif message["id"] not in self._answering:
                self._answering[message["id"]] = asyncio.create_task(self._answer(message))
        while self._is_ahead():
            self._may_read.clear()
            await self._may_read.wait()

    def _hear(self, message: Message) -> None:
        if message.method == "serverRequest/resolved" and (task := self._answering.get(message.params["requestId"])):
            task.cancel()
        for feed in self._feeds.values():
            if feed.wants(message):
                feed.unread.append(message)
                feed.arrived.set()

    def _ended(self) -> None:
        self._gone = True
        for waiting in self._responses.values():
            if not waiting.done():
                waiting.set_result(None)
        for feed in self._feeds.values():
            feed.arrived.set()
        for task in self._answering.values():
            task.cancel()

    async def _answer(self, request: Json) -> None:
        message = Message(request["method"], request["params"])
        try:
            if _is_approval(message):
                decide = self._options.get("on_approval", lambda _: False)
                self.reply(request, _approval(message, await _settled(decide(message))))
            elif answer := self._options.get("on_request"):
                self.reply(request, await _settled(answer(message)))
            else:
                self._refuse(request, METHOD_NOT_FOUND, f"this client does not handle {message.method}")
        except Exception as error:
            log.error("a callback failed, which counts as a no", method=message.method, exc_info=error)
            self._refuse(request, INTERNAL_ERROR, repr(error))
        finally:
            del self._answering[request["id"]]

    def _refuse(self, request: Json, code: int, reason: str) -> None:
        self._write({"id": request["id"], "error": {"code": code, "message": reason}})


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _is_approval(request: Message) -> bool:
    return request.method.endswith("/requestApproval") or "codex_approval_kind" in (request.params.get("_meta") or {})


def _approval(request: Message, decision: Decision | None) -> Json:
    decision = "accept" if decision is True else decision or "decline"
    accepted = decision in ("accept", "acceptForSession")
    if request.method == _PERMISSIONS:
        scope = "session" if decision == "acceptForSession" else "turn"
        return {"permissions": request.params["permissions"] if accepted else {}, "scope": scope}
    if request.method.endswith("/requestApproval"):
        return {"decision": decision}
    meta = {"persist": "session"} if decision == "acceptForSession" else None
    return {"action": "accept" if accepted else decision, "content": {} if accepted else None, "_meta": meta}
