"""Gives the voice model's requests to the thread as turns, and tells it what those turns say."""

from __future__ import annotations

import asyncio
from html import escape
from typing import TYPE_CHECKING

from appserver.agent.inputs import text_input
from appserver.agent.loop import converse
from appserver.agent.realtime.options import said
from appserver.agent.runner import Runner
from appserver.agent.turn import TurnRun, UserMessage
from appserver.protocol.errors import RpcError
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.agent.realtime.uplink import Uplink
    from appserver.protocol.realtime import ThreadRealtimeStartParams
    from appserver.threads.live import LiveThread

MAX_RELAYED_CHARS = 4000


def quoted(transcript: list[dict[str, str]]) -> str:
    return escape("\n".join(f"{each['role']}: {each['text']}" for each in transcript), quote=False)


class Handoffs:
    def __init__(self, thread: LiveThread, uplink: Uplink, params: ThreadRealtimeStartParams) -> None:
        self._thread, self._uplink, self._params = thread, uplink, params
        self._in_order = asyncio.Lock()
        # The call that the end of the running turn will answer.
        self._call_id: str | None = None
        self._has_news = False

    async def delegate(self, call_id: str, request: str, transcript: list[dict[str, str]]) -> None:
        text = (
            f"<realtime_delegation>\n  <input>{escape(request, quote=False)}</input>\n"
            f"  <transcript_delta>{quoted(transcript)}</transcript_delta>\n</realtime_delegation>"
        )
        try:
            async with self._in_order:
                (await self._turn()).deliver(UserMessage(text_input(text)))
            outcome = "The agent has the request." if self._call_id or self._params.get("clientManagedHandoffs") else ""
        except RpcError as error:
            outcome = f"The agent could not start: {error.message}"
            self._thread.notify("thread/realtime/error", {"message": error.message})
        if not outcome:
            self._call_id = call_id
            return
        self._uplink.answer_call(call_id, outcome)
        if not self._params.get("clientManagedHandoffs"):
            self._uplink.ask_for_response()

    async def _turn(self) -> TurnRun:
        runner = self._thread.get(Runner)
        while runner.turn:
            if (turn := runner.active) and turn.kind == "regular":
                return turn
            await runner.finished()
        runner.start(turn := TurnRun(self._thread), converse)
        return turn

    def observe(self, _number: int, record: records.Record) -> None:
        if self._params.get("clientManagedHandoffs"):
            return
        if type(record) is records.ItemCompleted and record.item["type"] == "agentMessage":
            self._relay(record.item["text"][:MAX_RELAYED_CHARS])
        elif type(record) is records.TurnEnded:
            if self._call_id:
                error = record.turn["error"]
                cause = f" Cause: {error['message']}" if error else ""
                self._uplink.answer_call(self._call_id, f"The agent's turn ended as {record.turn['status']}.{cause}")
            if (self._call_id or self._has_news) and not self._params.get("codexResponsesAsItems"):
                self._uplink.ask_for_response()
            self._call_id, self._has_news = None, False

    def _relay(self, text: str) -> None:
        self._has_news = True
        if self._params.get("codexResponsesAsItems"):
            prefix = self._params.get("codexResponseItemPrefix")
            self._uplink.send(said("developer", "\n\n".join(filter(None, (prefix, f"[BACKEND] {text}")))))
        else:
            self._uplink.send(said("user", f"[BACKEND] {text}"))
