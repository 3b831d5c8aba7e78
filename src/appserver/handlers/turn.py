"""Starting, steering and stopping turns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent import tuning
from appserver.agent.inputs import check_input
from appserver.agent.loop import converse
from appserver.agent.runner import Runner
from appserver.agent.turn import TurnRun, UserMessage
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads
from appserver.threads.settings import given

if TYPE_CHECKING:
    from appserver.protocol.turns import (
        TurnInterruptParams,
        TurnInterruptResponse,
        TurnSettingsUpdateParams,
        TurnSettingsUpdateResponse,
        TurnStartParams,
        TurnStartResponse,
        TurnSteerParams,
        TurnSteerResponse,
        TurnToolOutput,
    )


@method("turn/start", scope=THREAD)
async def start(ctx: Context, params: TurnStartParams) -> TurnStartResponse:
    """Send the user's message. It starts a turn, or joins the one that is running."""
    check_input(params["input"])
    if tool_output := params.get("toolOutput"):
        if params["input"]:
            raise RpcError("`toolOutput` cannot be combined with nonempty `input`")
        if not tool_output["name"].strip():
            raise RpcError("`toolOutput.name` must not be empty")
    threads = ctx.app.get(Threads)
    while True:
        thread = threads.live(params["threadId"])
        runner = thread.get(Runner)
        turn = runner.active
        if not runner.turn or (turn and turn.kind in ("regular", "review")):
            break
        if turn:
            # A compaction or the user's own command may take long, and an interrupt must be able to reach it.
            ctx.release()
        await runner.finished()
    if turn:
        _check_steerable(turn)
    if tuning.apply(thread, tuning.tuned(thread, thread.settings, params)):
        ctx.after(lambda: tuning.announce(thread))
    if not turn:
        turn = TurnRun(thread)
        turn.output_schema, turn.cyber_program = params.get("outputSchema"), params.get("cyberAccessProgram")
        turn.root_id = params.get("rootTurnId") or turn.id
        turn.metadata = given(parent_turn_id=params.get("parentTurnId"), turn_trigger=params.get("turnTrigger"))
        if tier := params.get("serviceTierForTurn"):
            turn.settings = turn.settings._replace(service_tier=tier)
        runner.start(turn, converse)
    _deliver(turn, params, tool_output)
    return {"turn": turn.accepted()}


@method("turn/steer", scope=THREAD)
def steer(ctx: Context, params: TurnSteerParams) -> TurnSteerResponse:
    """Add the user's message to the running turn. The model reads it at its next step."""
    turn = ctx.app.get(Threads).live(params["threadId"]).get(Runner).active
    if not params["expectedTurnId"]:
        raise RpcError("expectedTurnId must not be empty")
    check_input(params["input"])
    if not turn or turn.kind == "shell":
        raise RpcError("no active turn to steer")
    if params["expectedTurnId"] != turn.id:
        raise RpcError(f"expected active turn id `{params['expectedTurnId']}` but found `{turn.id}`")
    _check_steerable(turn)
    if not params["input"]:
        raise RpcError("input must not be empty")
    _deliver(turn, params)
    return {"turnId": turn.id}


@method("turn/interrupt", scope=THREAD)
def interrupt(ctx: Context, params: TurnInterruptParams) -> TurnInterruptResponse:
    """Stop the running turn, and the commands that it waits for."""
    runner = ctx.app.get(Threads).live(params["threadId"]).get(Runner)
    if runner.turn is None:
        raise RpcError("no active turn to interrupt")
    if params["turnId"] not in ("", runner.turn.id):
        raise RpcError(f"expected active turn id {params['turnId']} but found {runner.turn.id}")
    runner.interrupt()
    return {}


@method("turn/settings/update", scope=THREAD, experimental=True)
def update_settings(ctx: Context, params: TurnSettingsUpdateParams) -> TurnSettingsUpdateResponse:
    """Change the settings of the running turn from its next step on. Later turns are not affected."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    turn = thread.get(Runner).active
    if not turn or turn.id != params["turnId"]:
        return {"status": "targetUnavailable"}
    turn.retune(tuning.tuned(thread, turn.settings, params))
    return {"status": "applied"}


def _check_steerable(turn: TurnRun) -> None:
    if turn.kind != "regular":
        failure = TurnFailure(f"cannot steer a {turn.kind} turn", {"activeTurnNotSteerable": {"turnKind": turn.kind}})
        raise RpcError(failure.message, data=failure.view())


def _deliver(
    turn: TurnRun, params: TurnStartParams | TurnSteerParams, tool_output: TurnToolOutput | None = None
) -> None:
    if (replacement := params.get("responsesapiClientMetadata")) is not None:
        turn.client_metadata = replacement
    turn.client_metadata |= params.get("responsesapiClientMetadataPatch") or {}
    message = UserMessage(
        params["input"], params.get("clientUserMessageId"), params.get("additionalContext"), tool_output
    )
    if message.inputs or message.tool_output or message.context is not None:
        turn.deliver(turn.saved(message), urgent=bool(message.inputs) and turn.config.feature("instant_interrupt"))
