"""The feature flags that have an effect here. `[features]` may name others, which clients read."""

from __future__ import annotations

from typing import NamedTuple


class Feature(NamedTuple):
    default: bool
    description: str


FEATURES = {
    "default_mode_request_user_input": Feature(False, "Let the model ask multiple-choice questions outside plan mode."),
    "goals": Feature(True, "Let a thread pursue a goal over many turns."),
    "instant_interrupt": Feature(True, "Let a steer cut short the response that is streaming."),
    "multi_agent": Feature(True, "Let the model start sub-agents."),
    "exec_permission_approvals": Feature(False, "Let the model ask for a wider sandbox for one command."),
    "request_permissions_tool": Feature(False, "Let the model ask for a wider sandbox for a turn or a session."),
    "shell_tool": Feature(True, "Let the model run commands."),
    "view_image": Feature(True, "Let the model look at image files."),
    "write_stdin_approval": Feature(True, "Ask before the model types into a command that left the sandbox."),
    "apps": Feature(True, "Give the model the tools of a ChatGPT account's apps."),
    "auth_elicitation": Feature(True, "Ask the user to sign in to an app that refuses their account."),
    "hooks": Feature(True, "Run the hooks that are configured."),
    "memories": Feature(False, "Distil threads into memories, and recall them in later threads."),
    "plugins": Feature(True, "Load installed plugins."),
    "plugin_sharing": Feature(True, "Share plugins within a ChatGPT workspace."),
    "remote_plugin": Feature(True, "List the plugins of the ChatGPT catalogue."),
}

# Names that older configurations still use.
FORMER_NAMES = {
    "hooks": "codex_hooks",
    "multi_agent": "collab",
    "memories": "memory_tool",
    "exec_permission_approvals": "request_permissions",
}

# What a client may switch for the life of the process. Any layer of the configuration wins over that.
SET_AT_RUNTIME = {
    "api_key_cyber_access_programs",
    "api_key_model_discovery",
    "auth_elicitation",
    "background_paginated_rollout_migration",
    "codex_apps_mcp_2026_07_28",
    "daybreak_program_propagation",
    "mcp_2026_07_28",
    "mcp_connection_sharing",
    "mcp_lazy_stdio_startup",
    "mcp_shared_repl_cwd",
    "memories",
    "mentions_v2",
    "realtime_frames_local",
    "remote_control",
    "remote_plugin",
    "tool_suggest",
    "windows_sandbox_service",
}
