"""`apply_patch`: shows a patch, gets approval where it is needed, applies it, and reports the turn's diff."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from appserver.agent.tool import ToolCall, ToolError
from appserver.agent.tools.allowed import Allowed, access_of
from appserver.agent.tools.arguments import required_text
from appserver.agent.tools.workspace import may_ask
from appserver.agent.turn import TurnAborted
from appserver.runtime.clock import now_ms
from appserver.runtime.files import is_present
from appserver.workspace.patch import disk
from appserver.workspace.patch.diff import RunningDiff
from appserver.workspace.patch.plan import Plan
from appserver.workspace.patch.syntax import PatchError
from appserver.workspace.sandbox.access import lineage

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import FileChangeThreadItem
    from appserver.threads.live import LiveThread


class _Patching:
    def __init__(self, _thread: LiveThread) -> None:
        # Patches in shell commands arrive side by side, and each must see the one before.
        self.one_at_a_time = asyncio.Lock()
        self.diffs: WeakKeyDictionary[TurnRun, RunningDiff] = WeakKeyDictionary()


async def apply_patch(turn: TurnRun, call: ToolCall) -> str:
    text = call.text if call.custom else required_text(call.arguments(), "input")
    return await carry_out(turn, call.id, text, turn.settings.cwd)


async def carry_out(turn: TurnRun, item_id: str, text: str, cwd: str) -> str:
    async with turn.thread.get(_Patching).one_at_a_time:
        access = await access_of(turn)
        try:
            plan = await asyncio.to_thread(Plan, text, cwd, access)
        except (PatchError, OSError) as error:
            raise ToolError(f"apply_patch verification failed: {_printable(error)}") from None
        outside = bool(access and any(access.mode_in_any_case(path) != "write" for path in plan.after))
        if outside and not may_ask(turn, "sandbox_approval"):
            raise ToolError("patch rejected: writing outside of the project; rejected by user approval settings")
        item: FileChangeThreadItem = {
            "type": "fileChange",
            "id": item_id,
            "changes": plan.changes,
            "status": "inProgress",
        }
        turn.start_item(item)
        item["status"], diff = "declined", None
        try:
            if outside or turn.thread.get(Allowed).checks_everything(turn):
                await _obtain_approval(turn, item_id, plan)
            item["status"] = "failed"
            writing = asyncio.ensure_future(asyncio.to_thread(_write, plan, _running_diff(turn)))
            try:
                await asyncio.wait([writing])
            finally:
                # An interrupt cannot stop the writing, and the item must say how that went.
                await asyncio.wait([writing])
                if not writing.exception():
                    item["status"], diff = "completed", writing.result()
            writing.result()
        except (PatchError, OSError) as error:
            raise ToolError(f"apply_patch failed, and changed nothing: {_printable(error)}") from None
        finally:
            turn.complete_item(item)
            if diff is not None:
                turn.notify("turn/diff/updated", {"diff": diff})
    return plan.report()


def _printable(error: Exception) -> str:
    return str(error).encode(errors="replace").decode()


def _write(plan: Plan, diff: RunningDiff) -> str:
    disk.replace(plan.before, plan.after)
    return diff.add(plan.before, plan.after, plan.moves)


def _running_diff(turn: TurnRun) -> RunningDiff:
    diffs = turn.thread.get(_Patching).diffs
    if turn not in diffs:
        cwd = os.path.realpath(turn.settings.cwd)
        found = (each for each in lineage(cwd) if is_present(f"{each}/.git"))
        diffs[turn] = RunningDiff(next(found, cwd))
    return diffs[turn]


async def _obtain_approval(turn: TurnRun, item_id: str, plan: Plan) -> None:
    """Returns only on a clear yes."""
    accepted = turn.thread.get(Allowed).accepted
    if accepted.issuperset(plan.after):
        return
    question = {"itemId": item_id, "startedAtMs": now_ms(), "reason": None, "grantRoot": None}
    answer = await turn.seek_approval("item/fileChange/requestApproval", question)
    match answer and answer.get("decision"):
        case "accept":
            pass
        case "acceptForSession":
            accepted.update(plan.after)
        case "cancel":
            raise TurnAborted
        case _:
            raise ToolError("patch rejected by user")
