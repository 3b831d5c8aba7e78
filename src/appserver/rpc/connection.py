"""One client: its messages in, through the handshake gate and the scheduler, and its answers out."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import OVERLOADED, RpcError
from appserver.rpc import catalog
from appserver.rpc.failures import failure
from appserver.rpc.framing import MAX_DEPTH, MAX_LINE_BYTES, check_depth, parse
from appserver.rpc.methods import Context, require_experimental
from appserver.runtime import log
from appserver.runtime.peer import Peer, Question
from appserver.runtime.spool import Bytes
from appserver.runtime.wire import encode, response_to
from appserver.scopes.scheduler import Scheduler

if TYPE_CHECKING:
    from collections import deque

    from appserver.rpc.outbox import Outbox
    from appserver.runtime.app import App

MAX_OPEN_REQUESTS = 4096
PATIENCE_SECONDS = 2.0

# Takes one encoded response, and where in the outbox's batch it belongs.
Respond = Callable[[Bytes, int | None], None]


class Connection(Peer):
    def __init__(self, app: App, outbox: Outbox) -> None:
        super().__init__(app)
        self.outbox = outbox
        self._tap = outbox.tap = app.tap() if app.tap else None
        self._scheduler = app.get(Scheduler)
        self._requests: set[asyncio.Task[None]] = set()
        self._questions: dict[Any, Question] = {}
        self._states_version = False

    def open_requests(self) -> int:
        return len(self._requests)

    def deliver(self, method: str, messages: list[bytes]) -> None:
        if method not in self.muted:
            self.outbox.put([self._framed(message) for message in messages] if self._states_version else messages)

    def ask(self, question: Question) -> None:
        self._questions[question.id] = question
        question.answer.add_done_callback(lambda _: self._questions.pop(question.id, None))
        self._respond(encode({"method": question.method, "id": question.id, "params": question.params}), None)

    @property
    def is_behind(self) -> bool:
        return self.outbox.full

    async def room(self) -> None:
        await self.outbox.room(for_stream=True)

    def serve(self, unread: deque[Bytes | None]) -> None:
        """Takes messages for as long as there is room for their answers, which go out as one batch."""
        outbox = self.outbox
        outbox.hold()
        try:
            while unread and not outbox.full:
                self.receive(unread.popleft())
        finally:
            outbox.flush()

    def receive(self, line: Bytes | str | None) -> None:
        """Takes one message or batch. None stands for one that was too long to keep."""
        try:
            if line is None:
                raise RpcError(f"Invalid request: a message may be {MAX_LINE_BYTES >> 20} MiB at most")
            if not line or (not isinstance(line, memoryview) and line.isspace()):
                return
            if self._tap:
                self._tap([line], False)
            message = parse(line)
        except RpcError as error:
            self._respond(failure(None, error), None)
            return
        may_be_deep = len(line) > 2 * MAX_DEPTH
        if type(message) is list and message:
            self._receive_batch(message, may_be_deep)
        elif _needs_response(message):
            self._dispatch(message, self._respond, may_be_deep)
        else:
            self._take_answer(message)

    async def finish_requests(self) -> None:
        """Waits for the open requests, for as long as they keep finishing."""
        while self._requests:
            done, _ = await asyncio.wait(self._requests, timeout=PATIENCE_SECONDS)
            if not done and not self.outbox.full:
                return

    async def aclose(self) -> None:
        self.closed = True
        self.app.peers.discard(self)
        await super().aclose()

    def _framed(self, message: Bytes) -> Bytes:
        return b'{"jsonrpc":"2.0",' + message[1:] if self._states_version else message

    def _respond(self, message: Bytes, at: int | None) -> None:
        self.outbox.put([self._framed(message)], at)

    def _receive_batch(self, messages: list[Any], may_be_deep: bool) -> None:
        if len(messages) > MAX_OPEN_REQUESTS:
            too_long = RpcError(f"Invalid request: a batch may hold {MAX_OPEN_REQUESTS} messages at most")
            self._respond(failure(None, too_long), None)
            return
        expected = sum(map(_needs_response, messages))
        responses: list[Bytes] = []

        def collect(response: Bytes, at: int | None) -> None:
            responses.append(self._framed(response))
            if len(responses) == expected:
                self.outbox.put([b"[" + b",".join(responses) + b"]"], at)

        for message in messages:
            if _needs_response(message):
                self._dispatch(message, collect, may_be_deep)
            else:
                self._take_answer(message)

    def _take_answer(self, message: dict[str, Any]) -> None:
        if "method" in message or type(message.get("id")) is not int:
            return
        question = self._questions.get(message["id"])
        if question is None or question.answer.done():
            return
        answer = None
        if message.get("error") is None:
            try:
                check_depth(message)
                answer = catalog.answer_validator(question.method)(message.get("result"))
            except RpcError as error:
                log.warning("a malformed answer counts as a no", method=question.method, cause=error.message)
        question.answer.set_result(answer)

    def _dispatch(self, message: Any, respond: Respond, may_be_deep: bool) -> None:
        request_id = message.get("id") if type(message) is dict else None
        if type(request_id) is not int and type(request_id) is not str:
            respond(failure(None, RpcError("Invalid request: expected an object with a string or integer `id`")), None)
            return
        try:
            if may_be_deep:
                check_depth(message)
            route, params = self._admit(message)
        except Exception as error:
            respond(failure(request_id, error), None)
            return
        scope = route.method.scope
        key = scope and scope.key(self, params)
        context = Context(self, self._scheduler.enter(key, scope.shared) if scope and key else None, request_id)
        if route.inline and (context.ticket is None or context.ticket.granted):
            self._run_inline(route, context, params, request_id, respond)
        elif len(self._requests) >= MAX_OPEN_REQUESTS:
            context.release()
            respond(failure(request_id, RpcError("Server overloaded; retry later.", OVERLOADED)), None)
        else:
            self._start(route, context, params, request_id, respond)

    def _admit(self, message: dict[str, Any]) -> tuple[catalog.Route, Any]:
        name = message.get("method")
        if type(name) is not str:
            raise RpcError("Invalid request: `method` must be a string")
        if self.handshake is None:
            self._states_version = message.get("jsonrpc") == "2.0"
            if name != "initialize":
                raise RpcError("Not initialized")
        route = self.app.additions.methods.get(name) or catalog.route(name)
        given = message.get("params")
        params = route.validate({} if given is None else given)
        if not self.experimental:
            if route.method.experimental:
                require_experimental(self, name)
            for path, reason in route.gates:
                if _is_used(params, path):
                    require_experimental(self, reason)
        return route, params

    def _run_inline(
        self, route: catalog.Route, context: Context, params: Any, request_id: Any, respond: Respond
    ) -> None:
        at = len(self.outbox.batch)
        try:
            response = response_to(request_id, route.handler(context, params))
        except Exception as error:
            respond(failure(request_id, error), at)
        else:
            respond(response, at)
            _follow_up(context)
        context.release()

    def _start(self, route: catalog.Route, context: Context, params: Any, request_id: Any, respond: Respond) -> None:
        async def run() -> None:
            if context.ticket:
                await context.ticket.wait()
            await self.outbox.room()
            if route.inline:
                self._run_inline(route, context, params, request_id, respond)
                return
            try:
                response = response_to(request_id, await route.handler(context, params))
            except Exception as error:
                respond(failure(request_id, error), None)
            else:
                respond(response, None)
                _follow_up(context)
            context.release()

        # A task that is cancelled before its first step runs none of its own code.
        def finished(task: asyncio.Task[None]) -> None:
            self._requests.discard(task)
            if task.cancelled():
                respond(failure(request_id, asyncio.CancelledError()), None)
            context.release()

        task = self.spawn(run())
        self._requests.add(task)
        task.add_done_callback(finished)


def _needs_response(message: Any) -> bool:
    """False for a notification and for an answer to us; true for a request and for nonsense."""
    if type(message) is not dict:
        return True
    return "id" in message if "method" in message else "result" not in message and "error" not in message


def _is_used(value: Any, path: list[str]) -> bool:
    for step in path:
        value = value.get(step) if type(value) is dict else None
    return value is not None and value is not False


def _follow_up(context: Context) -> None:
    for follow_up in context.follow_ups:
        try:
            follow_up()
        except Exception as error:
            log.error("a request failed after its response", exc_info=error)
