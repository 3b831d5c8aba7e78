"""Runs a thread's turns, one at a time. Each ends in exactly one `turn/completed`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from appserver.agent.turn import TurnAborted, TurnRun
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.providers.conversation import message
from appserver.runtime import log
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.protocol.turns import TurnError
    from appserver.threads.live import LiveThread

Work = Callable[[TurnRun], Awaitable[None]]

_INTERRUPTED = (
    "<turn_aborted>\nThe user stopped the last turn. A command or edit that was under way may be half done, "
    "so check before you rely on it.\n</turn_aborted>"
)


class Runner:
    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self.turn: TurnRun | None = None
        self.closing = False
        # After an interrupt, nothing starts by itself until the user starts a turn.
        self.was_stopped = False
        self._task: asyncio.Task[None] | None = None
        self._working = self._interrupted = False

    @property
    def is_free(self) -> bool:
        return not self.turn and not self.closing

    @property
    def active(self) -> TurnRun | None:
        """The running turn, unless it is already on its way out."""
        return self.turn if self.turn and self.turn.status == "inProgress" and not self._interrupted else None

    def start(self, turn: TurnRun, work: Work) -> None:
        """Nothing is announced until the caller yields, so its response goes first."""
        if self.turn or self.closing:
            raise RpcError(f"thread {self._thread.id} is {'closing' if self.closing else 'running another turn'}")
        self.turn, self._interrupted = turn, False
        self._task = self._thread.spawn(self._run(turn, work))

    def interrupt(self) -> None:
        if not self._interrupted:
            self._interrupted = True
            self._cancel_work()

    def _cancel_work(self) -> None:
        if self._working and self._task:
            self._task.cancel()

    async def finished(self) -> None:
        """Waits for the end of the turn that is running now."""
        if self._task and not self._task.done():
            await asyncio.wait([self._task])

    async def make_way(self) -> None:
        """Interrupts whatever runs, and returns when the thread is idle."""
        while self.turn:
            self.interrupt()
            await self.finished()

    async def aclose(self) -> None:
        self.closing = True
        self.interrupt()
        await self.finished()

    async def _run(self, turn: TurnRun, work: Work) -> None:
        try:
            await self._work(turn, work)
        except Exception as error:
            turn.status, turn.error = "failed", _turn_error(error)
            turn.notify("error", {"error": turn.error, "willRetry": False})
        for capability in turn.capabilities:
            try:
                await capability.before_end(turn)
            except (Exception, asyncio.CancelledError) as error:
                log.error("a capability failed at the end of a turn", exc_info=error)
        try:
            await self._thread.end_turn(records.TurnEnded(turn.view()))
        finally:
            self.turn, self.was_stopped = None, self._interrupted or turn.status == "interrupted"
        if not self.closing:
            for capability in turn.capabilities:
                try:
                    capability.after_turn(turn)
                except RpcError as error:
                    self._thread.notify("warning", {"message": f"The next turn cannot start: {error.message}"})

    async def _work(self, turn: TurnRun, work: Work) -> None:
        """The only stretch that an interrupt may cancel."""
        assert self._task
        self._thread.commit(records.TurnStarted(turn.view()))
        await self._thread.history.restored()
        self._working = True
        if self._interrupted:
            # A task that cancelled itself and then failed without waiting would be cancelled while it ends the turn.
            asyncio.get_running_loop().call_soon(self._cancel_work)
        try:
            await work(turn)
            turn.status = "completed"
        except (asyncio.CancelledError, TurnAborted):
            self._task.uncancel()
            turn.status = "interrupted"
            if turn.kind == "regular":
                turn.add_context(message("user", _INTERRUPTED))
        finally:
            self._working = False


def _turn_error(error: Exception) -> TurnError:
    if isinstance(error, TurnFailure):
        failure = error
    elif isinstance(error, RpcError | OSError):
        failure = TurnFailure(str(error))
    else:
        log.error("a turn failed", exc_info=error)
        failure = TurnFailure(f"internal error: {error!r}")
    return failure.view()
