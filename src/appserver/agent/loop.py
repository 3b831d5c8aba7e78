"""The work of a regular turn: take the user's messages, ask the model, run its tools, and repeat."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent.calls import run_calls, toolbox
from appserver.agent.inputs import fitted_output, has_images, model_message
from appserver.agent.request import model_request
from appserver.agent.sampling import sample
from appserver.agent.tool import specs
from appserver.agent.transcript import unasked_output
from appserver.protocol.errors import TurnFailure

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun, UserMessage
    from appserver.providers.conversation import Item

_DROPPED = "A message was dropped, because its turn ended before a hook had passed it."


async def converse(turn: TurnRun) -> None:
    try:
        await turn.standing.refresh(turn)
        if turn.inbox and not await _take_inbox(turn):
            return
        while True:
            for capability in turn.capabilities:
                await capability.before_request(turn)
            if turn.standing.was_dropped(turn):
                await turn.standing.refresh(turn)
            tools = await toolbox(turn)
            if turn.inbox:
                await _take_inbox(turn)
                continue
            try:
                calls = await sample(turn, model_request(turn, specs(tools.values())))
            except TurnFailure as failure:
                if any([await capability.recover(turn, failure) for capability in turn.capabilities]):
                    continue
                raise
            if calls is None or calls:
                await run_calls(turn, tools, calls or [])
                turn.enlist_newcomers()
                await _take_inbox(turn)
            elif not await _take_inbox(turn):
                turn.enlist_newcomers()
                go_on = [await capability.before_stop(turn) for capability in turn.capabilities]
                if not await _take_inbox(turn) and not any(go_on):
                    return
    finally:
        # We accepted these, so they belong to the thread even though this turn will not answer them.
        for message in [each for each in turn.inbox if not each.is_unscreened]:
            turn.inbox.remove(message)
            # Only what was saved ahead is known to have needed no hook.
            if message.inputs and not message.item_id and turn.screens_input:
                turn.thread.notify("warning", {"message": _DROPPED})
            else:
                _record(turn, message, _for_model(turn, message))


async def _take_inbox(turn: TurnRun) -> bool:
    """False when there was no message, or every one was blocked."""
    taken = False
    while turn.inbox:
        message = turn.inbox[0]
        inputs = message.inputs
        if inputs and not all([await capability.before_input(turn, inputs) for capability in turn.capabilities]):
            turn.inbox.popleft()
            continue
        is_slow = has_images(inputs) or (message.tool_output and isinstance(message.tool_output["output"], list))
        item = await asyncio.to_thread(_for_model, turn, message) if is_slow else _for_model(turn, message)
        _record(turn, turn.inbox.popleft(), item)
        taken = True
        if inputs:
            for capability in turn.capabilities:
                await capability.after_input(turn, inputs)
    turn.has_mail.clear()
    return taken


def _for_model(turn: TurnRun, message: UserMessage) -> Item | None:
    if given := message.tool_output:
        output = unasked_output(given["name"], fitted_output(given["output"]), given["namespace"])
        return output | {"retain": True} if given.get("retain") else output
    return model_message(message.inputs, turn.settings.cwd) if message.inputs else None


def _record(turn: TurnRun, message: UserMessage, item: Item | None) -> None:
    if message.context is not None:
        turn.standing.take_from_client(turn, message.context)
    if item:
        turn.add_message(message.item(), item)
