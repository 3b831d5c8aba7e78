"""Fires the user's hooks at each point of a thread's life, and does what they ask."""

from __future__ import annotations

import asyncio
import contextlib
import html
import re
import shutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent import judging
from appserver.agent.capability import Capability
from appserver.agent.tool import ToolCall, ToolError, ToolOutput, running_call
from appserver.agent.turn import TurnAborted
from appserver.extensions.hooks.dispatch import Dispatcher
from appserver.extensions.hooks.hook import words
from appserver.extensions.hooks.tool_use import ToolUse
from appserver.protocol.errors import RpcError
from appserver.providers.conversation import message
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.extensions.hooks.outcome import Outcome
    from appserver.protocol.user_input import UserInput
    from appserver.providers.conversation import Completed
    from appserver.threads.live import LiveThread

_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)


def _with(status: str, outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.status == status]


class Hooks(Capability):
    # SessionEnd follows the end of the last turn.
    closes_last = True

    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self._hooks = Dispatcher(thread)
        self._opened = False
        # What the next SessionStart is for, if one is due.
        self._start_source: str | None = "startup"
        self._continued_turn: str | None = None
        self._request: dict[str, Any] = {}
        # Commands that outlived their call, by session id. Their PostToolUse waits for their end.
        self._unfinished: dict[str, ToolUse] = {}

    def on_open(self, source: str) -> None:
        if not self._opened:
            self._opened, self._start_source = True, source

    async def _start_session(self, turn: TurnRun) -> bool:
        source, self._start_source, self._opened = self._start_source, None, True
        origin, outcomes = self.thread.origin, []
        if source and not origin.parent_id:
            outcomes = await self._hooks.fire(turn, "SessionStart", {"source": source}, [source])
        elif source == "startup":
            await self._hooks.fire(turn, "SubagentStart", {}, [origin.agent_role or "default"])
        self._hooks.hand_over_context(turn)
        return not _with("stopped", outcomes)

    def screens_input(self, turn: TurnRun) -> bool:
        return bool(self._hooks.declared(turn, "UserPromptSubmit"))

    async def before_input(self, turn: TurnRun, inputs: list[UserInput]) -> bool:
        if not await self._start_session(turn):
            return False
        prompt = "".join(part["text"] for part in inputs if part["type"] == "text")
        outcomes = await self._hooks.fire(turn, "UserPromptSubmit", {"prompt": prompt})
        return not (_with("blocked", outcomes) or _with("stopped", outcomes))

    async def after_input(self, turn: TurnRun, inputs: list[UserInput]) -> None:
        self._hooks.hand_over_context(turn)

    async def before_attempt(self, turn: TurnRun, attempt: int) -> None:
        request_id = self._request["request_id"] if attempt else new_id()
        self._request = {"kind": "sampling", "request_id": request_id, "attempt_number": attempt + 1}
        self._request["thread_id"] = self.thread.id
        await self._hooks.fire(turn, "PreModelRequest", self._request, about=request_id)

    async def after_attempt(self, turn: TurnRun, completed: Completed | None, error: Exception | None) -> None:
        usage = completed and completed.usage
        result = {
            "status": "failed" if error else "completed",
            "error": error and str(error),
            "token_usage": usage and {words(name, "_"): count for name, count in usage.items()},
            "response_id": completed and completed.response_id,
        }
        await self._hooks.fire(turn, "PostModelRequest", self._request | result, about=self._request["request_id"])

    async def before_request(self, turn: TurnRun) -> None:
        if not await self._start_session(turn):
            raise TurnAborted

    async def before_tool(self, turn: TurnRun, call: ToolCall) -> ToolCall:
        if (call.namespace, call.name) == (None, "write_stdin"):
            return call
        use = ToolUse.of(call)
        outcomes = await self._hooks.fire(turn, "PreToolUse", use.fields(), use.names, call.id)
        if blocked := _with("blocked", outcomes):
            kind = "Command" if use.command_argument else "Tool call"
            raise ToolError(f"{kind} blocked by PreToolUse hook: {await self._hooks.fitted(blocked[0].reason)}")
        updates = [outcome.updated_input for outcome in outcomes if outcome.updated_input is not None]
        return use.rewritten(updates[-1]) if updates else call

    async def after_tool(self, turn: TurnRun, call: ToolCall, output: ToolOutput) -> ToolOutput:
        use, response = ToolUse.of(call), running_call.get().result or output
        if not call.namespace and call.name in ("exec_command", "write_stdin") and isinstance(output, str):
            head, _, response = output.partition("Output:\n")
            if call.name == "write_stdin":
                if not (started := self._unfinished.pop(str(call.arguments().get("session_id")), None)):
                    return output
                use = started
            if running := _STILL_RUNNING.search(head):
                self._unfinished[running[1]] = use
                return output
        fields = use.fields() | {"tool_response": response}
        outcomes = await self._hooks.fire(turn, "PostToolUse", fields, use.names, use.call.id)
        feedback = "\n\n".join(outcome.reason for outcome in outcomes if outcome.reason)
        return await self._hooks.fitted(feedback) if feedback else output

    async def judge(self, turn: TurnRun, method: str, params: Mapping[str, Any]) -> Any:
        use = ToolUse.of(running_call.get().call)
        described = {"description": params["reason"]} if use.command_argument and params.get("reason") else None
        fields = {"tool_name": use.names[0], "tool_input": use.input | described if described else use.input}
        outcomes = await self._hooks.fire(turn, "PermissionRequest", fields, use.names, use.call.id)
        if blocked := _with("blocked", outcomes):
            return judging.refuse(method, await self._hooks.fitted(blocked[0].reason))
        return judging.allow(method, params) if any(outcome.allows for outcome in outcomes) else None

    async def before_compaction(self, turn: TurnRun, automatic: bool) -> None:
        await self._around_compaction(turn, "PreCompact", automatic)

    async def after_compaction(self, turn: TurnRun, automatic: bool) -> None:
        self._start_source = "compact"
        await self._around_compaction(turn, "PostCompact", automatic)
        # An automatic compaction is followed by a request at once.
        if automatic:
            await self.before_request(turn)

    async def _around_compaction(self, turn: TurnRun, event: str, automatic: bool) -> None:
        trigger = "auto" if automatic else "manual"
        if _with("stopped", await self._hooks.fire(turn, event, {"trigger": trigger}, [trigger])):
            raise TurnAborted

    async def before_stop(self, turn: TurnRun) -> bool:
        origin, last = self.thread.origin, turn.last_message
        fields = {
            "stop_hook_active": self._continued_turn == turn.id,
            "last_assistant_message": last["text"] if last and last["type"] == "agentMessage" else None,
        }
        if origin.parent_id:
            fields["agent_transcript_path"] = self.thread.rollout.path if self.thread.rollout else None
        event = "SubagentStop" if origin.parent_id else "Stop"
        outcomes = await self._hooks.fire(turn, event, fields, [origin.agent_role or "default"])
        if _with("stopped", outcomes) or not (blocked := _with("blocked", outcomes)):
            return False
        self._continued_turn = turn.id
        prompts = [(outcome.run_id, await self._hooks.fitted(outcome.reason)) for outcome in blocked]
        wrapped = (
            f'<hook_prompt hook_run_id="{html.escape(run_id)}">{html.escape(text, quote=False)}</hook_prompt>'
            for run_id, text in prompts
        )
        turn.add_context(message("user", *wrapped))
        turn.add_item(
            {"type": "hookPrompt", "id": new_id(), "fragments": [{"text": t, "hookRunId": r} for r, t in prompts]}
        )
        return True

    async def before_end(self, turn: TurnRun) -> None:
        if turn.status == "interrupted" and not self.thread.origin.parent_id:
            await self._hooks.fire(turn, "Interrupt", {})

    async def aclose(self) -> None:
        if not self.thread.origin.parent_id:
            # A configuration that no longer loads vouches for no hook.
            with contextlib.suppress(RpcError):
                await self._hooks.fire(None, "SessionEnd", {"reason": "other"}, ["other"])
        await asyncio.to_thread(shutil.rmtree, self._hooks.saved_outputs, ignore_errors=True)
