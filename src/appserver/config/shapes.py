"""What each known key may hold. Other keys may hold anything, since Codex and its clients have many of their own.

A shape is a type, a set of words, `[shape]` for an array, a dict for a table (`*` stands for any other key), or a tuple
of alternatives.
"""

from __future__ import annotations

import os
from typing import Any

from appserver.config.tables import KeyPath

Shape = Any
MAX_DEPTH = 64


class Path(str):
    """A path: `~` is the user's home, and a relative one starts at the folder of the file that names it."""


class Word(str):
    """A string that is not empty."""


class Count(int):
    """An integer that is not negative."""


class WrongValue(ValueError):
    def __init__(self, problem: str, path: KeyPath) -> None:
        super().__init__(f"{problem} in `{'.'.join(path)}`")
        self.path = path


def keys(names: str, shape: Shape) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), shape)


SANDBOX_MODE = {"read-only", "workspace-write", "danger-full-access"}
APPROVAL_POLICY = ({"untrusted", "on-failure", "on-request", "never"}, {"granular": {"*": bool}})
REVIEWER = {"user", "auto_review", "guardian_subagent"}
WEB_SEARCH = {"disabled", "cached", "indexed", "live"}
LOGIN_METHOD = {"chatgpt", "api"}
_ACCESS = {"read", "write", "deny", "none"}
_STRINGS = {"*": str}
PERMISSION_PROFILE = {
    **keys("description extends", str),
    "workspace_roots": {"*": bool},
    "filesystem": {"glob_scan_max_depth": Count, "*": (_ACCESS, {"*": _ACCESS})},
    "network": {"enabled": bool},
}
_TOOL_APPROVAL = {"auto", "prompt", "writes", "approve"}
MCP_SERVER = {
    **keys("command url cwd bearer_token_env_var http_headers_helper oauth_resource", str),
    **keys("args enabled_tools disabled_tools scopes", [str]),
    **keys("env http_headers env_http_headers", _STRINGS),
    **keys("startup_timeout_sec startup_timeout_ms tool_timeout_sec", (Count, float)),
    **keys("enabled required supports_parallel_tool_calls", bool),
    "omit_tools_from": [{"direct", "deferred", "code_mode"}],
    "env_vars": [(str, {"name": str})],
    "default_tools_approval_mode": _TOOL_APPROVAL,
    "tools": {"*": {"approval_mode": _TOOL_APPROVAL, "output_token_limit": Count}},
    "oauth": {**keys("client_id client_secret callback_url", str), "callback_port": Count},
}
_APP_APPROVAL = {"default_tools_approval_mode": _TOOL_APPROVAL, "approvals_reviewer": REVIEWER}
_APP_DEFAULTS = {**keys("enabled destructive_enabled open_world_enabled", bool), **_APP_APPROVAL}
_APP = {
    **_APP_DEFAULTS,
    "default_tools_enabled": bool,
    "omit_tools_from": MCP_SERVER["omit_tools_from"],
    "links": {"*": _APP_APPROVAL},
    "tools": {"*": {"enabled": bool, "approval_mode": _TOOL_APPROVAL, "approvals_reviewer": REVIEWER}},
}
CONFIG: dict[str, Shape] = {
    **keys("model review_model model_provider service_tier", str),
    **keys("model_reasoning_effort plan_mode_reasoning_effort", Word),
    **keys("instructions developer_instructions compact_prompt profile default_permissions oss_provider", str),
    **keys("chatgpt_base_url openai_base_url mcp_oauth_callback_url", str),
    **keys("model_context_window model_auto_compact_token_limit tool_output_token_limit project_doc_max_bytes", Count),
    **keys("background_terminal_max_timeout mcp_oauth_callback_port thread_unload_delay_secs", Count),
    **keys("allow_login_shell hide_agent_reasoning show_raw_agent_reasoning check_for_update_on_startup", bool),
    **keys("model_instructions_file experimental_compact_prompt_file model_catalog_json sqlite_home log_dir", Path),
    **keys("notify project_root_markers project_doc_fallback_filenames", [str]),
    **keys("hooks memories tui history desktop browser_use computer_use", {}),
    **keys("include_environment_context include_permissions_instructions", bool),
    **keys("experimental_realtime_ws_base_url experimental_realtime_webrtc_call_base_url", str),
    **keys("experimental_realtime_ws_model experimental_realtime_ws_backend_prompt", str),
    **keys("experimental_realtime_ws_startup_context experimental_realtime_start_instructions", str),
    "agents": keys("max_threads max_depth", Count),
    "apps": {"_default": _APP_DEFAULTS, "*": _APP},
    "realtime": keys("type version voice", str),
    "approval_policy": APPROVAL_POLICY,
    "approvals_reviewer": REVIEWER,
    "sandbox_mode": SANDBOX_MODE,
    "sandbox_workspace_write": {
        "writable_roots": [Path],
        **keys("network_access exclude_tmpdir_env_var exclude_slash_tmp", bool),
    },
    "permissions": {"*": PERMISSION_PROFILE},
    "projects": {"*": {"trust_level": {"trusted", "untrusted"}}},
    "features": {"*": (bool, {"enabled": bool})},
    "web_search": WEB_SEARCH,
    "tools": {"web_search": (bool, {"context_size": {"low", "medium", "high"}, "allowed_domains": [str]})},
    "personality": {"none", "friendly", "pragmatic"},
    "model_reasoning_summary": {"auto", "concise", "detailed", "none"},
    "model_verbosity": {"low", "medium", "high"},
    "model_auto_compact_token_limit_scope": {"total", "body_after_prefix"},
    "forced_login_method": LOGIN_METHOD,
    "forced_chatgpt_workspace_id": (str, [str]),
    "cli_auth_credentials_store": {"file", "keyring", "auto", "ephemeral"},
    "analytics": {"enabled": bool},
    "feedback": {"enabled": bool, "upload_url": str},
    "shell_environment_policy": {
        "inherit": {"all", "core", "none"},
        "ignore_default_excludes": bool,
        "set": _STRINGS,
        "filters": {"*": {"include", "exclude"}},
        **keys("exclude include_only", [str]),
    },
    "model_providers": {
        "*": {
            **keys("name base_url env_key env_key_instructions experimental_bearer_token wire_api", str),
            **keys("query_params http_headers env_http_headers", _STRINGS),
            **keys("request_max_retries stream_max_retries stream_idle_timeout_ms max_output_tokens", Count),
            **keys("project_id location credential_file", str),
            "aws": keys("profile region", str),
            "auth": {"command": str, "args": [str], "cwd": Path, **keys("timeout_ms refresh_interval_ms", Count)},
            "extra_body": {},
            "requires_openai_auth": bool,
        }
    },
    "mcp_optional_startup_grace_ms": Count,
    "mcp_servers": {"*": MCP_SERVER},
    "auto_review": {**keys("policy model", str), "timeout_sec": (int, float)},
    "plugins": {"*": {"enabled": bool}},
    "marketplaces": {"*": {}},
    "skills": {"include_instructions": bool, "max_context_tokens": int, "bundled": {"enabled": bool}},
}
# Codex knows these too. They are read where they are used, or by clients alone.
CONFIG |= keys(
    """allow_symlinked_codex_home apps_mcp_product_sku audio cloud code_mode daybreak disable_paste_burst
    experimental_thread_store experimental_thread_store_endpoint experimental_use_unified_exec_tool file_opener
    ghost_snapshot goals include_apps_instructions include_collaboration_mode_instructions
    include_environment_context_time js_repl_node_module_dirs js_repl_node_path mcp_enterprise_managed_auth
    mcp_oauth_credentials_store model_post_turn_compact_threshold_percent notice
    orchestrator otel responses responses_api_metadata rollout_trace suppress_unstable_features_warning
    tool_suggest windows""",
    None,
)
# Codex passes over the `apps` of a profile, so they are checked only when it is chosen.
CONFIG["profiles"] = {"*": CONFIG | {"apps": None}}

_KINDS: dict[type, type] = {set: str, Path: str, Word: str, Count: int}
_NAMES: dict[type, str] = {
    str: "a string",
    bool: "a boolean",
    int: "an integer",
    float: "a float",
    list: "an array",
    dict: "a table",
}


def checked(value: Any, shape: Shape, folder: str | None, path: KeyPath = (), depth: int = 0) -> Any:
    """`value`, with its paths made absolute from `folder` when there is one. A shape of None takes anything."""
    if depth > MAX_DEPTH:
        raise WrongValue(f"more than {MAX_DEPTH} levels of nesting", path[:1])
    kind = type(value)
    if value is None or (kind is int and not -(1 << 63) <= value < 1 << 63):
        raise WrongValue("a value that TOML cannot hold", path)
    if shape is not None and _kind(shape) is not kind:
        choices = shape if isinstance(shape, tuple) else (shape,)
        shape = next((choice for choice in choices if _kind(choice) is kind), None)
        if shape is None:
            expected = " or ".join(_NAMES[_kind(choice)] for choice in choices)
            raise WrongValue(f"invalid type: {_NAMES.get(kind, 'a date')}, expected {expected}", path)
    if kind is dict:
        fields, table = shape or {}, {}
        for key, each in value.items():
            table[key] = checked(each, fields.get(key, fields.get("*")), folder, (*path, key), depth + 1)
        return table
    if kind is list:
        return [checked(each, shape and shape[0], folder, path, depth + 1) for each in value]
    if type(shape) is set and value not in shape:
        raise WrongValue(f"unknown variant `{value}`, expected one of `{'`, `'.join(sorted(shape))}`", path)
    if shape is Word and not value:
        raise WrongValue("an empty string", path)
    if shape is Count and value < 0:
        raise WrongValue(f"invalid value: {value}, expected a number that is not negative", path)
    return absolute(value, folder) if shape is Path and folder else value


def absolute(path: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))


def _kind(shape: Shape) -> type:
    named: type = shape if type(shape) is type else type(shape)
    return _KINDS.get(named, named)
