"""A tool call in the terms that hooks are written for."""

from __future__ import annotations

from typing import Any, NamedTuple

import orjson

from appserver.agent.tool import ToolCall, ToolError

# By our name: the names that a matcher may use, and the argument that hooks see as `command`.
_COMMANDS = {"exec_command": (("Bash",), "cmd"), "apply_patch": (("apply_patch", "Write", "Edit"), "input")}
_RENAMED = {"multi_agent_v1__spawn_agent": ("spawn_agent", "Agent")}


class ToolUse(NamedTuple):
    call: ToolCall
    names: tuple[str, ...]
    input: Any
    command_argument: str | None = None

    @classmethod
    def of(cls, call: ToolCall) -> ToolUse:
        if not call.namespace and call.name in _COMMANDS:
            aliases, argument = _COMMANDS[call.name]
            return cls(
                call, aliases, {"command": call.text if call.custom else call.arguments().get(argument)}, argument
            )
        name = f"{call.namespace}__{call.name}" if call.namespace else call.name
        # The tools of apps begin with an underscore, which Codex leaves out.
        is_app = name.startswith("mcp__codex_apps__")
        names = (f"{call.namespace}__{call.name.lstrip('_')}",) if is_app else _RENAMED.get(name, (name,))
        return cls(call, names, call.text if call.custom else call.arguments())

    def fields(self) -> dict[str, Any]:
        return {"tool_name": self.names[0], "tool_input": self.input, "tool_use_id": self.call.id}

    def rewritten(self, updated: Any) -> ToolCall:
        call = self.call
        if self.command_argument:
            if not isinstance(updated, dict) or not isinstance(command := updated.get("command"), str):
                raise ToolError("hook returned updatedInput without string field `command`")
            updated = command if call.custom else call.arguments() | {self.command_argument: command}
        return call._replace(text=updated if isinstance(updated, str) else orjson.dumps(updated).decode())
