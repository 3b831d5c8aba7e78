"""The tools with which the model directs sub-agents."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.delegation.team import Team, status_for_model
from appserver.agent.tool import ToolCall, ToolError, argument
from appserver.protocol.errors import RpcError
from appserver.threads.settings import given

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import CollabAgentState

_NOT_FOUND: CollabAgentState = {"status": "notFound", "message": None}


async def spawn_agent(turn: TurnRun, call: ToolCall) -> str:
    arguments = call.arguments()
    task = _message(arguments)
    chosen = {key: argument(arguments, key, str) for key in ("model", "reasoning_effort") if arguments.get(key)}
    settings = turn.settings._replace(**given(model=chosen.get("model"), effort=chosen.get("reasoning_effort")))
    with _shown(
        turn, call, "spawnAgent", [], prompt=task, model=settings.model, reasoningEffort=settings.effort
    ) as item:
        agent = turn.thread.get(Team).spawn(turn, settings, with_context=arguments.get("fork_context") is True)
        await agent.send(turn, task, interrupt=False)
        item |= {"receiverThreadIds": [agent.thread.id], "agentsStates": {agent.thread.id: agent.state}}
    return _json(agent_id=agent.thread.id, nickname=agent.thread.origin.agent_nickname)


async def send_input(turn: TurnRun, call: ToolCall) -> str:
    arguments = call.arguments()
    target, text = argument(arguments, "target", str), _message(arguments)
    with _shown(turn, call, "sendInput", [target], prompt=text) as item:
        agent = turn.thread.get(Team).find(target)
        turn_id = await agent.send(turn, text, interrupt=arguments.get("interrupt") is True)
        item["agentsStates"] = {target: agent.state}
    return _json(submission_id=turn_id)


async def wait_agent(turn: TurnRun, call: ToolCall) -> str:
    arguments, team = call.arguments(), turn.thread.get(Team)
    targets = [str(each) for each in argument(arguments, "targets", list)]
    if not targets:
        raise ToolError("`targets` must not be empty")
    timeout = arguments.get("timeout_ms")
    seconds = min(max(timeout / 1000, 10), 3600) if isinstance(timeout, int | float) else 30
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
    target, team = argument(call.arguments(), "target", str), turn.thread.get(Team)
    with _shown(turn, call, "closeAgent", [target]) as item:
        agent = team.find(target)
        item["agentsStates"] = {target: (before := agent.state)}
        await team.close(agent)
    return _json(previous_status=status_for_model(before))


async def resume_agent(turn: TurnRun, call: ToolCall) -> str:
    target = argument(call.arguments(), "id", str)
    with _shown(turn, call, "resumeAgent", [target]) as item:
        agent = await turn.thread.get(Team).reopen(turn, target)
        item["agentsStates"] = {target: agent.state}
    return _json(status=status_for_model(agent.state))


@contextlib.contextmanager
def _shown(turn: TurnRun, call: ToolCall, tool: str, receivers: list[str], **details: Any) -> Iterator[Any]:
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


def _message(arguments: dict[str, Any]) -> str:
    if not (text := argument(arguments, "message", str)).strip():
        raise ToolError("`message` must not be empty")
    return text


def _json(**values: Any) -> str:
    return orjson.dumps(values).decode()
