"""The tools that run commands and edit files. What carries one out is imported when it is first called."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability, Section
from appserver.agent.tool import Tool, lazy
from appserver.agent.tools import workspace_specs as specs
from appserver.threads import records
from appserver.workspace.sandbox.access import PROTECTED_NAMES

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.providers.conversation import Item
    from appserver.threads.live import LiveThread


def may_ask(turn: TurnRun | LiveThread, about: str) -> bool:
    """Whether the approval policy lets us put a question to the user. `about` is a key of the granular policy."""
    policy = turn.settings.approval_policy
    return policy != "never" if isinstance(policy, str) else bool(policy["granular"].get(about))


def may_escalate(turn: TurnRun) -> bool:
    """Whether the model may ask to leave the sandbox. Under `untrusted`, the user is asked about every command."""
    return turn.settings.approval_policy != "untrusted" and may_ask(turn, "sandbox_approval")


def _tool(spec: Item, module: str, *, parallel: bool = False) -> Tool:
    return Tool(spec, lazy(f"appserver.agent.tools.{module}:{spec['name']}"), parallel)


@cache
def _tools(shell: bool, custom: bool, images: bool, inline_permissions: bool, permissions: bool) -> list[Tool]:
    offered = (
        (shell, _tool(specs.exec_command(inline_permissions), "command", parallel=True)),
        (shell, _tool(specs.WRITE_STDIN, "command")),
        (True, _tool(specs.APPLY_PATCH if custom else specs.APPLY_PATCH_FUNCTION, "patch")),
        (images, _tool(specs.VIEW_IMAGE, "image", parallel=True)),
        (permissions, _tool(specs.REQUEST_PERMISSIONS, "permissions")),
    )
    return [tool for wanted, tool in offered if wanted]


class WorkspaceTools(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self._untold: list[Item] = []

    def tell_model(self, running: TurnRun | None, item: Item) -> None:
        """Adds to the thread's context, but never in the middle of a response."""
        self._untold.append(item)
        if not (running and running.kind != "shell" and self in running.capabilities):
            self._tell(running)

    def _tell(self, turn: TurnRun | None) -> None:
        while self._untold:
            self.thread.commit(records.ContextAdded(turn.id if turn else None, self._untold.pop(0)))

    async def before_request(self, turn: TurnRun) -> None:
        self._tell(turn)

    async def before_end(self, turn: TurnRun) -> None:
        self._tell(turn)

    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        config = turn.config
        return _tools(
            config.feature("shell_tool"),
            turn.provider.supports_custom_tools,
            config.feature("view_image") and config.get("tools", "view_image") is not False,
            config.feature("exec_permission_approvals"),
            config.feature("request_permissions_tool"),
        )

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        if not turn.config.get("include_permissions_instructions", default=True):
            return ()
        return (Section("permissions", "developer", f"{_limits(turn)}\n{_ways_to_ask(turn)}"),)


def _limits(turn: TurnRun) -> str:
    policy = turn.settings.sandbox
    if policy["type"] == "dangerFullAccess":
        return "Commands run without a sandbox, with all of the user's rights and the network."
    online = policy.get("networkAccess") in (True, "enabled")
    network = "The network is available." if online else "There is no network."
    if policy["type"] == "externalSandbox":
        return f"Commands may read and write any file of this machine, which is itself a sandbox. {network}"
    if policy["type"] == "readOnly":
        return f"Commands run in a sandbox. They may read files, and write none. {network}"
    roots = [*turn.settings.workspace_roots, *policy.get("writableRoots", ())]
    roots += [] if policy.get("excludeSlashTmp") else ["/tmp"]
    return (
        f"Commands run in a sandbox. They may read files, and write only under: {', '.join(dict.fromkeys(roots))}. "
        f"There, {', '.join(PROTECTED_NAMES)} are read-only; where one is missing, commands see an empty folder. "
        f"{network}"
    )


def _ways_to_ask(turn: TurnRun) -> str:
    if turn.settings.approval_policy == "untrusted":
        return "The user is asked before each command and each patch. Do not set `sandbox_permissions`."
    if not may_escalate(turn):
        return "Nobody can approve more than that, so do not set `sandbox_permissions`. Report what you could not do."
    return (
        "When the task needs a command that these limits block, run it with `sandbox_permissions` set to "
        "`require_escalated` and a `justification`; that asks the user, so do not also ask in a message. "
        "A patch outside the limits asks by itself."
    )
