"""Starting and stopping turns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.inputs import check_size
from appserver.agent.loop import converse
from appserver.agent.overrides import overridden
from appserver.agent.runner import Runner
from appserver.agent.turn import TurnRun, UserMessage
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.turns import TurnInterruptParams, TurnInterruptResponse, TurnStartParams, TurnStartResponse


@method("turn/start", scope=THREAD)
async def start(ctx: Context, params: TurnStartParams) -> TurnStartResponse:
    """Send the user's message. It starts a turn, or joins the one that is running."""
    check_size(params["input"])
    thread = ctx.app.get(Threads).live(params["threadId"])
    runner = thread.get(Runner)
    while runner.turn and runner.turn.status != "inProgress":
        await runner.finished()
    thread.apply_settings(overridden(ctx.app, thread.settings, params, thread.config_overrides))
    turn = runner.turn
    if turn is None:
        turn = TurnRun(thread)
        turn.output_schema = params.get("outputSchema")
        runner.start(turn, converse)
    if params["input"]:
        turn.inbox.append(UserMessage(params["input"], params.get("clientUserMessageId")))
    return {"turn": {**turn.view(), "startedAt": None}}


@method("turn/interrupt", scope=THREAD)
async def interrupt(ctx: Context, params: TurnInterruptParams) -> TurnInterruptResponse:
    """Stop the running turn, and the commands that it waits for."""
    runner = ctx.app.get(Threads).live(params["threadId"]).get(Runner)
    if runner.turn is None:
        raise RpcError("no active turn to interrupt")
    if params["turnId"] not in ("", runner.turn.id):
        raise RpcError(f"expected active turn id {params['turnId']} but found {runner.turn.id}")
    runner.interrupt()
    return {}
