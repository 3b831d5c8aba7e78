"""One model response to a thread's conversation that changes nothing: no tool runs, and nothing is stored."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent.calls import toolbox
from appserver.agent.prompts import prompt
from appserver.agent.request import model_request
from appserver.agent.runner import Runner
from appserver.agent.tool import specs
from appserver.agent.transcript import Transcript
from appserver.agent.turn import TurnRun
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.providers.complete import Answer, answer
from appserver.providers.conversation import message
from appserver.threads.registry import Threads
from appserver.threads.settings import given

if TYPE_CHECKING:
    from appserver.protocol.common import RequestId
    from appserver.protocol.thread_controls import ThreadPredictionResult
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread

MAX_PREDICTION_CHARS = 500


class Samples:
    """A connection's samples that are under way, by the id of their request."""

    def __init__(self, _peer: Peer) -> None:
        self.running: dict[RequestId, asyncio.Task[Any]] = {}


async def check_source(thread: LiveThread, turn_id: str, *, may_be_running: bool = False) -> None:
    if (running := thread.get(Runner).turn) and not may_be_running:
        raise RpcError("sample source must be idle")
    latest = [running.id if running else thread.history.last_turn_id]
    # Only the rollout knows the latest turn after a resume or a revert.
    if not running and thread.rollout:
        latest = await thread.app.get(Threads).read(
            thread.id, lambda s: [each.turn["id"] for each in s.outline.spans[-1:]]
        )
    if turn_id not in latest:
        raise RpcError("sample source turn must be the latest finished turn")


async def ask_aside(thread: LiveThread, text: str, params: Mapping[str, Any]) -> Answer:
    """The request repeats the thread's own, tools included, so that the provider's cache serves it."""
    with thread.busy():
        await thread.history.restored()
        turn = TurnRun(thread)
        # Pairing a call that is still running would leave it marked as aborted in the thread's own transcript.
        turn.transcript = Transcript()
        turn.retune(turn.settings._replace(**given(model=params.get("model"), effort=params.get("effort"))))
        turn.metadata = given(thread_source=params.get("threadSource"), turn_trigger=params.get("turnTrigger"))
        turn.client_metadata = params.get("responsesapiClientMetadata") or {}
        tools = [
            tool
            for tool in (await toolbox(turn)).values()
            if not (params.get("disableMcp") and (tool.namespace or "").startswith("mcp__"))
        ]
        request = model_request(turn, specs(tools))
        return await answer(turn.provider, request._replace(input=[*request.input, message("user", text)]))


class Predictions:
    """Guesses at the user's next message. A newer request takes the place of one that is under way."""

    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self._task: asyncio.Task[None] | None = None

    def request(self, turn_id: str) -> None:
        if self._task:
            self._task.cancel()
        self._task = self._thread.spawn(self._predict(turn_id))

    async def _predict(self, turn_id: str) -> None:
        result: ThreadPredictionResult
        try:
            guess = await ask_aside(self._thread, prompt("prediction"), {})
            text = "" if guess.called_a_tool else guess.text.strip()
            useful = text.strip(".") not in ("", "NONE") and len(text) <= MAX_PREDICTION_CHARS
            result = {"type": "completed", "text": text if useful else None}
        except (TurnFailure, RpcError, OSError):
            result = {"type": "failed"}
        self._thread.notify("thread/prediction/updated", {"sourceTurnId": turn_id, "result": result})
