"""Decides whether a command may run, and where: by the rules, by the approval policy, or by asking."""

from __future__ import annotations

import asyncio
import os
import shlex
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.agent.tool import ToolError
from appserver.agent.tools.allowed import Allowed
from appserver.agent.tools.permissions import Wish
from appserver.agent.tools.workspace import may_ask
from appserver.agent.turn import TurnAborted
from appserver.config.rules import RuleStore
from appserver.runtime.clock import now_ms
from appserver.workspace.script import is_forced_removal, plain_commands, possible_commands
from appserver.workspace.shells import POSIX_SHELLS

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import CommandExecutionThreadItem

# A rule for one of these with nothing but options would allow anything at all.
_RUN_ANYTHING = {*POSIX_SHELLS, "python", "node", "perl", "ruby", "php", "lua", "osascript", "env", "sudo", "git", "rm"}


class Request(NamedTuple):
    """What the model wants to run."""

    script: str
    cwd: str
    shell: str
    login: bool
    tty: bool
    escalated: bool
    wish: Wish | None
    justification: str
    suggested_prefix: list[str]

    @property
    def flag(self) -> str:
        """As clients and rules see it. What runs is always `-c`, in the environment of an earlier login."""
        return "-lc" if self.login else "-c"


class Verdict(NamedTuple):
    ask: bool = False
    unsandboxed: bool = False
    reason: str | None = None
    # The first words that the user is offered to allow for good.
    amendment: list[str] | None = None


async def judge(turn: TurnRun, request: Request, sandboxed: bool) -> Verdict:
    """Raises ToolError for a command that may not run, whatever the user would say."""
    rules = await turn.app.get(RuleStore).load(turn.config)
    commands = list(possible_commands(request.script))
    # A script that is more than plain commands can be named by a rule only as a whole.
    plain = plain_commands(request.script) or [[request.shell, request.flag, request.script]]
    matches = [rule for words in (*commands, *plain) for rule in rules.matching(words)]
    if forbidding := next((rule for rule in matches if rule.decision == "forbidden"), None):
        raise ToolError(f"command rejected: {forbidding.justification or 'a rule forbids it'}")
    prompting = next((rule for rule in matches if rule.decision == "prompt"), None)
    if prompting or rules.problem:
        reason = (prompting and prompting.justification) or "a rule requires approval for it"
        if rules.problem:
            reason = f"the command rules cannot be read: {rules.problem}"
        if not may_ask(turn, "rules"):
            raise ToolError(f"command rejected: {reason}, and the approval policy lets nobody be asked")
        return Verdict(True, request.escalated, reason)

    unruled = [words for words in plain if not rules.matching(words)]
    if not unruled:
        return Verdict(unsandboxed=True)
    destructive = any(map(is_forced_removal, commands))
    widens = sandboxed and bool(request.escalated or request.wish)
    if not (destructive or widens or turn.thread.get(Allowed).checks_everything(turn)):
        return Verdict()
    if not may_ask(turn, "sandbox_approval"):
        what = "a forced `rm`" if destructive else "it"
        raise ToolError(f"command rejected: {what} needs approval, and the approval policy lets nobody be asked")
    amendment = None if request.wish else _amendment(request.suggested_prefix, unruled)
    why = request.justification or ("Run this command outside the sandbox?" if request.escalated else None)
    return Verdict(True, request.escalated, why, amendment)


def _amendment(suggested: list[str], unruled: list[list[str]]) -> list[str] | None:
    covers_all = suggested and all(words[: len(suggested)] == suggested for words in unruled)
    for prefix in (suggested, unruled[0]) if covers_all else unruled[:1]:
        open_ended = all(word.startswith("-") for word in prefix[1:])
        if not (open_ended and os.path.basename(prefix[0]).rstrip("0123456789.") in _RUN_ANYTHING):
            return prefix
    return None


async def obtain_approval(turn: TurnRun, item: CommandExecutionThreadItem, request: Request, verdict: Verdict) -> None:
    """Returns only on a clear yes."""
    accepted = turn.thread.get(Allowed).accepted
    key = request.script, request.cwd, request.shell, request.tty, request.wish, verdict.unsandboxed
    if key in accepted:
        return
    amend = [{"acceptWithExecpolicyAmendment": {"execpolicy_amendment": verdict.amendment}}]
    optional: dict[str, Any] = {
        "reason": verdict.reason,
        "additionalPermissions": request.wish and request.wish.view(),
        "proposedExecpolicyAmendment": verdict.amendment,
    }
    question = {
        "availableDecisions": ["accept", *(amend if verdict.amendment else ()), "cancel"],
        **{name: value for name, value in optional.items() if value},
    }
    match await _decision(turn, item, question):
        case "accept":
            pass
        case "acceptForSession":
            accepted.add(key)
        case {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": [*prefix]}} if prefix:
            try:
                await asyncio.to_thread(turn.app.get(RuleStore).allow, prefix)
            except OSError as error:
                turn.thread.notify("warning", {"message": f"The command was approved, but its rule was lost: {error}"})
        case _:
            raise ToolError("command rejected by user")


async def clear_typing(turn: TurnRun, item: CommandExecutionThreadItem, call_id: str, chars: str) -> None:
    """For a command that has more rights than the turn: what is typed into a shell or a REPL runs with them."""
    accepted, key = turn.thread.get(Allowed).accepted, ("typing", item["processId"])
    if key in accepted:
        return
    if not may_ask(turn, "sandbox_approval"):
        raise ToolError("write_stdin rejected: this session is outside the sandbox, and nobody can be asked")
    command = shlex.join(["write_stdin", "--session-id", str(item["processId"]), chars])
    question = {
        "kind": "writeStdin",
        "approvalId": call_id,
        "reason": f"Type into `{item['command'][:200]}`, which runs with more rights than the sandbox gives.",
        "command": command,
        "commandActions": [{"type": "unknown", "command": command}],
        "availableDecisions": ["accept", "cancel"],
    }
    decision = await _decision(turn, item, question)
    if decision == "acceptForSession":
        accepted.add(key)
    elif decision != "accept":
        raise ToolError("write_stdin rejected by user")


async def _decision(turn: TurnRun, item: CommandExecutionThreadItem, details: dict[str, Any]) -> Any:
    question = {
        "kind": "command",
        "itemId": item["id"],
        "startedAtMs": now_ms(),
        "environmentId": "local",
        "command": item["command"],
        "cwd": item["cwd"],
        "commandActions": item["commandActions"],
    }
    answer = await turn.seek_approval("item/commandExecution/requestApproval", question | details)
    decision = answer and answer.get("decision")
    if decision == "cancel":
        raise TurnAborted
    return decision
