"""The SDK's `Dispatcher`, over a child's stdin and stdout.

The SDK's own one passes each message through models and streams, which costs more than all the rest of a call.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Coroutine, Mapping
from select import PIPE_BUF
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import anyio
import orjson
from anyio.abc import TaskStatus
from mcp.shared.dispatcher import CallOptions, OnNotify, OnNotifyIntercept, OnRequest, ProgressFnT, coerce_request_id
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import CONNECTION_CLOSED

from appserver.extensions.mcp.spec import Json, McpError
from appserver.protocol.errors import INTERNAL_ERROR, INVALID_PARAMS

if TYPE_CHECKING:
    from appserver.workspace.process import Child

MAX_MESSAGE_BYTES = 64 << 20
MAX_UNHANDLED_MESSAGES = 256
_KEPT_STDERR_BYTES = 1000
# How long the output of a server that has exited may take to reach us.
_LAST_WORDS_SECONDS = 0.2


class PipeDispatcher:
    def __init__(self, child: Child) -> None:
        self._child, self._loop = child, asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._pending: dict[object, tuple[asyncio.Future[Json], ProgressFnT | None]] = {}
        self._answering: dict[object, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._partial, self.stderr = bytearray(), b""
        # Why the server can no longer be understood.
        self.broken: asyncio.Future[str] = self._loop.create_future()
        self._closed = False

    async def run(
        self,
        on_request: OnRequest,
        on_notify: OnNotify,
        on_notify_intercept: OnNotifyIntercept | None = None,
        *,
        task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        """The intercept serves subscriptions, and we make none."""
        self._on_request: Any = on_request
        self._on_notify: Any = on_notify
        self._child.stdout.widen()
        self._child.stdout.feed_to(self._receive)
        self._child.stderr.feed_to(self._keep_stderr)
        task_status.started()
        try:
            await anyio.sleep_forever()
        finally:
            self._closed = True
            for task in self._tasks:
                task.cancel()
            for answer, _ in self._pending.values():
                if not answer.done():
                    answer.set_exception(ConnectionClosedError(CONNECTION_CLOSED, "Connection closed"))

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> Json:
        if self._closed:
            raise ConnectionClosedError(CONNECTION_CLOSED, "Connection closed")
        request_id, params, progress = next(self._ids), params or {}, opts.get("on_progress") if opts else None
        if progress:
            params = {**params, "_meta": {**params.get("_meta", {}), "progressToken": request_id}}
        answer: asyncio.Future[Json] = self._loop.create_future()
        self._pending[request_id] = answer, progress
        try:
            await self._send({"id": request_id, "method": method, "params": params})
            return await answer
        except asyncio.CancelledError:
            if method != "initialize":
                self._spawn(self.notify("notifications/cancelled", {"requestId": request_id}))
            raise
        finally:
            del self._pending[request_id]

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None) -> None:
        await self._send({"method": method, "params": params} if params else {"method": method})

    async def _send(self, message: Json) -> None:
        line = orjson.dumps({"jsonrpc": "2.0", **message}, option=orjson.OPT_APPEND_NEWLINE)
        if len(line) <= PIPE_BUF:
            await self._write(line)
        else:
            # A longer line goes in pieces, and must be finished even if its sender gives up.
            await asyncio.wait([self._spawn(self._write(line))])

    async def _write(self, line: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            await self._child.stdin.write(line)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _keep_stderr(self, chunk: bytes) -> bool:
        self.stderr = (self.stderr + chunk[-_KEPT_STDERR_BYTES:])[-_KEPT_STDERR_BYTES:]
        return False

    def _receive(self, chunk: bytes) -> bool:
        """Whether it may be part of an answer."""
        if self._closed or self.broken.done():
            return False
        self._partial += chunk
        if not chunk:
            self.broken.set_result("it closed its output")
        elif len(self._partial) > MAX_MESSAGE_BYTES:
            self.broken.set_result(f"it sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB")
        elif (end := chunk.rfind(b"\n")) >= 0:
            self._take_lines(len(self._partial) - len(chunk) + end)
            return any(answer.done() for answer, _ in self._pending.values())
        return True

    def _take_lines(self, end: int) -> None:
        """Skips the banners and logs that careless servers print."""
        data, stop = self._partial, -1
        self._partial = data[end + 1 :]
        while (mark := data.find(b'"jsonrpc"', stop + 1, end)) >= 0:
            line, stop = data.rfind(b"\n", 0, mark) + 1, data.find(b"\n", mark)
            if (start := data.find(b"{", line, mark)) >= 0:
                with contextlib.suppress(orjson.JSONDecodeError):
                    self._take(orjson.loads(memoryview(data)[start:stop]))

    def _take(self, message: Json) -> None:
        key, method, params = _key(message.get("id")), message.get("method"), message.get("params")
        if method is None:
            if key in self._pending and not (answer := self._pending[key][0]).done():
                _settle(answer, message)
        elif isinstance(method, str) and isinstance(params, dict | None) and len(self._tasks) < MAX_UNHANDLED_MESSAGES:
            if key is None:
                self._hear(method, params or {})
            else:
                self._answering[key] = task = self._spawn(self._answer(message["id"], method, params))
                task.add_done_callback(lambda _: self._answering.pop(key, None))

    def _hear(self, method: str, params: Json) -> None:
        match method, params:
            case "notifications/progress", {"progressToken": token, "progress": int() | float() as done}:
                if (request := self._pending.get(_key(token))) and (report := request[1]):
                    total, text = params.get("total"), params.get("message")
                    self._spawn(report(done, total if isinstance(total, int | float) else None, text and str(text)))
            case "notifications/cancelled", {"requestId": request_id}:
                if task := self._answering.get(_key(request_id)):
                    task.cancel()
            case "notifications/tools/list_changed", _:
                self._spawn(self._on_notify(SimpleNamespace(request_id=None), method, params))

    async def _answer(self, request_id: object, method: str, params: Json | None) -> None:
        try:
            outcome = {"result": await self._on_request(SimpleNamespace(request_id=request_id), method, params)}
        except MCPError as error:
            outcome = {"error": {"code": error.code, "message": error.message}}
        except (ValueError, TypeError, AttributeError):
            outcome = {"error": {"code": INVALID_PARAMS, "message": "Invalid request parameters"}}
        await self._send({"id": request_id, **outcome})


def _key(request_id: object) -> object:
    return coerce_request_id(request_id) if isinstance(request_id, str | int) else None


def _settle(answer: asyncio.Future[Json], response: Json) -> None:
    match response:
        case {"result": dict(result)}:
            answer.set_result(result)
        case {"error": {"code": int(code), "message": str(text)} as error}:
            answer.set_exception(MCPError(code, text, error.get("data")))
        case _:
            answer.set_exception(MCPError(INTERNAL_ERROR, "the server's answer has neither a result nor an error"))


@contextlib.asynccontextmanager
async def stdio_dispatcher(child: Child) -> AsyncIterator[PipeDispatcher]:
    """Raises McpError out of the block when the child exits."""
    dispatcher = PipeDispatcher(child)

    async def watch_output() -> None:
        reason = await dispatcher.broken
        # An exit, if one follows, explains more.
        await asyncio.sleep(2 * _LAST_WORDS_SECONDS)
        raise McpError(reason)

    async def watch_exit() -> None:
        code = await child.wait()
        await asyncio.sleep(_LAST_WORDS_SECONDS)
        last_words = dispatcher.stderr.decode(errors="replace").strip()
        raise McpError(f"it exited with code {code}: {last_words}".removesuffix(": "))

    async with anyio.create_task_group() as watchers:
        watchers.start_soon(watch_output)
        watchers.start_soon(watch_exit)
        yield dispatcher
        watchers.cancel_scope.cancel()
