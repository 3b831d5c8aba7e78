"""The work of a regular turn: take the user's messages, ask the model, run its tools, and repeat."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.calls import run_calls
from appserver.agent.context import StandingContext
from appserver.agent.inputs import model_message
from appserver.agent.prompts import prompt
from appserver.agent.sampling import sample
from appserver.agent.tool import Tool, specs
from appserver.protocol.errors import TurnFailure
from appserver.providers.conversation import ModelRequest
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun, UserMessage


async def converse(turn: TurnRun) -> None:
    standing = turn.thread.get(StandingContext)
    try:
        await standing.refresh(turn)
        if turn.inbox and not await _take_inbox(turn):
            return
        while True:
            for capability in turn.capabilities:
                await capability.before_request(turn)
            if standing.was_dropped():
                await standing.refresh(turn)
            tools = [tool for capability in turn.capabilities for tool in await capability.tools(turn)]
            try:
                calls = await sample(turn, model_request(turn, tools))
            except TurnFailure as failure:
                if any([await capability.recover(turn, failure) for capability in turn.capabilities]):
                    continue
                raise
            if calls:
                await run_calls(turn, tools, calls)
            elif not turn.inbox:
                go_on = [await capability.before_stop(turn) for capability in turn.capabilities]
                if not any(go_on) and not turn.inbox:
                    return
            await _take_inbox(turn)
    finally:
        # We accepted these, so they belong to the thread even though this turn will not answer them.
        while turn.inbox:
            _record(turn, turn.inbox.popleft())


def model_request(turn: TurnRun, tools: list[Tool]) -> ModelRequest:
    settings = turn.settings
    return ModelRequest(
        model=settings.model,
        instructions=settings.base_instructions or prompt("system"),
        input=turn.thread.history.context,
        tools=specs(tools),
        effort=settings.effort,
        summary=settings.summary,
        service_tier=settings.service_tier,
        output_schema=turn.output_schema,
        cache_key=turn.thread.id,
        client=turn.thread.origin.originator,
    )


async def _take_inbox(turn: TurnRun) -> bool:
    """False when every message was blocked."""
    taken = False
    while turn.inbox:
        verdicts = [await capability.before_input(turn, turn.inbox[0].inputs) for capability in turn.capabilities]
        message = turn.inbox.popleft()
        if all(verdicts):
            taken = True
            _record(turn, message)
            for capability in turn.capabilities:
                await capability.after_input(turn, message.inputs)
    return taken


def _record(turn: TurnRun, message: UserMessage) -> None:
    turn.add_context(model_message(message.inputs, turn.settings.cwd))
    turn.add_item({"type": "userMessage", "id": new_id(), "clientId": message.client_id, "content": message.inputs})
