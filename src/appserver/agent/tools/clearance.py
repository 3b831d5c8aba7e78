"""Decides whether a command may run, and where: by the rules, by the approval policy, or by asking."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.agent.tool import ToolError
from appserver.agent.tools.permissions import Allowed, Wish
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
    tty: bool
    escalated: bool
    wish: Wish | None
    justification: str
    suggested_prefix: list[str]


class Verdict(NamedTuple):
    ask: bool = False
    unsandboxed: bool = False
    reason: str | None = None
    # The first words that the user is offered to allow for good.
    amendment: list[str] | None = None


def judge(turn: TurnRun, request: Request, sandboxed: bool) -> Verdict:
    """Raises ToolError for a command that may not run, whatever the user would say."""
    rules = turn.app.get(RuleStore).load(turn.config)
    commands = list(possible_commands(request.script))
    matches = [rule for words in commands for rule in rules.matching(words)]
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

    plain = plain_commands(request.script)
    unruled = [words for words in plain or () if not rules.matching(words)]
    if plain and not unruled:
        return Verdict(unsandboxed=True)
    destructive = any(map(is_forced_removal, commands))
    widens = sandboxed and bool(request.escalated or request.wish)
    if not (destructive or widens or turn.settings.approval_policy == "untrusted"):
        return Verdict()
    if not may_ask(turn, "sandbox_approval"):
        raise ToolError("command rejected: a forced `rm` needs approval, and nobody can be asked. Leave out `-f`.")
    amendment = None if request.wish else _amendment(request.suggested_prefix, unruled)
    return Verdict(True, request.escalated, request.justification or None, amendment)


def _amendment(suggested: list[str], unruled: list[list[str]]) -> list[str] | None:
    if not unruled:
        return None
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
        "kind": "command",
        "itemId": item["id"],
        "startedAtMs": now_ms(),
        "environmentId": "local",
        "command": item["command"],
        "cwd": item["cwd"],
        "commandActions": item["commandActions"],
        "availableDecisions": ["accept", *(amend if verdict.amendment else ()), "cancel"],
        **{name: value for name, value in optional.items() if value},
    }
    answer = await turn.seek_approval("item/commandExecution/requestApproval", question)
    match answer and answer.get("decision"):
        case "accept":
            pass
        case "acceptForSession":
            accepted.add(key)
        case {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": [*prefix]}} if prefix:
            try:
                await asyncio.to_thread(turn.app.get(RuleStore).allow, prefix)
            except OSError as error:
                turn.thread.notify("warning", {"message": f"The command was approved, but its rule was lost: {error}"})
        case "cancel":
            raise TurnAborted
        case _:
            raise ToolError("command rejected by user")
