"""The tools with which the model directs sub-agents."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.delegation.messages import message_of
from appserver.agent.delegation.team import Team, status_for_model
from appserver.agent.tool import ToolCall, ToolError
from appserver.agent.tools.arguments import clamped, optional, required_text, texts
from appserver.protocol.errors import RpcError
from appserver.threads import ids

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import CollabAgentState

_NOT_FOUND: CollabAgentState = {"status": "notFound", "message": None}


async def spawn_agent(turn: TurnRun, call: ToolCall) -> str:
    arguments = call.arguments()
    inputs, task = await message_of(turn, arguments)
    model, effort = optional(arguments, "model", ""), optional(arguments, "reasoning_effort", "")
    settings = turn.settings._replace(model=model or turn.settings.model, effort=effort or turn.settings.effort)
    with _shown(
        turn, call, "spawnAgent", [], prompt=task, model=settings.model, reasoningEffort=settings.effort
    ) as item:
        role, fork = optional(arguments, "agent_type", "") or None, optional(arguments, "fork_context", False)
        agent = turn.thread.get(Team).spawn(turn, settings, role, with_context=fork)
        await agent.send(turn, inputs, interrupt=False)
        item |= {"receiverThreadIds": [agent.thread.id], "agentsStates": {agent.thread.id: agent.state}}
    return _json(agent_id=agent.thread.id, nickname=agent.thread.origin.agent_nickname)


async def send_input(turn: TurnRun, call: ToolCall) -> str:
    arguments = call.arguments()
    target = required_text(arguments, "target")
    inputs, text = await message_of(turn, arguments)
    with _shown(turn, call, "sendInput", [target], prompt=text) as item:
        agent = turn.thread.get(Team).find(target)
        turn_id = await agent.send(turn, inputs, interrupt=optional(arguments, "interrupt", False))
        item["agentsStates"] = {target: agent.state}
    return _json(submission_id=turn_id)


async def wait_agent(turn: TurnRun, call: ToolCall) -> str:
    arguments, team = call.arguments(), turn.thread.get(Team)
    targets = texts(arguments, "targets")
    if not targets:
        raise ToolError("`targets` must not be empty")
    seconds = clamped(arguments, "timeout_ms", 30_000, 10_000, 3_600_000) / 1000
    agents = {target: team.agents.get(target) for target in targets}
    with _shown(turn, call, "wait", targets) as item:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                # A message from the user ends the wait, so that the model can read it.
                while all(agent and agent.is_working for agent in agents.values()) and not turn.inbox:
                    team.changed.clear()
                    await _either(team.changed, turn.has_mail)
        states = {}
        for target, agent in agents.items():
            if not agent:
                states[target] = _NOT_FOUND
            elif not agent.is_working:
                states[target], agent.has_news = agent.state, False
        item["agentsStates"] = states
    return _json(status={target: status_for_model(state) for target, state in states.items()}, timed_out=not states)


async def close_agent(turn: TurnRun, call: ToolCall) -> str:
    target, team = required_text(call.arguments(), "target"), turn.thread.get(Team)
    with _shown(turn, call, "closeAgent", [target]) as item:
        agent = team.find(target)
        item["agentsStates"] = {target: (before := agent.state)}
        await team.close(agent)
    return _json(previous_status=status_for_model(before))


async def resume_agent(turn: TurnRun, call: ToolCall) -> str:
    target = required_text(call.arguments(), "id")
    with _shown(turn, call, "resumeAgent", [target]) as item:
        agent = await turn.thread.get(Team).reopen(turn, target)
        item["agentsStates"] = {target: agent.state}
    return _json(status=status_for_model(agent.state))


@contextlib.contextmanager
def _shown(turn: TurnRun, call: ToolCall, tool: str, receivers: list[str], **details: Any) -> Iterator[Any]:
    for receiver in receivers:
        try:
            ids.checked(receiver)
        except RpcError:
            # Codex could not read a rollout's item that named it.
            raise ToolError(f"invalid agent id {receiver}") from None
    item: Any = {
        "type": "collabAgentToolCall",
        "id": call.id,
        "tool": tool,
        "status": "inProgress",
        "senderThreadId": turn.thread.id,
        "receiverThreadIds": receivers,
        **dict.fromkeys(("prompt", "model", "reasoningEffort")),
        **details,
        "agentsStates": {},
    }
    turn.start_item(item)
    item["status"] = "failed"
    try:
        yield item
        item["status"] = "completed"
    except RpcError as error:
        raise ToolError(error.message) from None
    except asyncio.CancelledError:
        item["status"] = "interrupted"
        raise
    finally:
        turn.complete_item(item)


async def _either(*events: asyncio.Event) -> None:
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


def _json(**values: Any) -> str:
    return orjson.dumps(values).decode()
