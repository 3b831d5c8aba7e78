"""What an administrator requires in requirements.toml. No layer of the configuration and no client can undo it."""

from __future__ import annotations

import re
from typing import Any

from appserver.config import shapes
from appserver.config.shapes import Path, Shape, keys
from appserver.config.tables import Table, lookup, merge

# Keys of config.toml whose value the administrator fixes.
FIXED = (
    *("model_provider", "model_providers", "chatgpt_base_url", "cli_auth_credentials_store", "model_catalog_json"),
    *("sqlite_home", "log_dir", "check_for_update_on_startup", "allow_login_shell", "feedback", "features"),
)
REQUIREMENTS: dict[str, Shape] = {
    **{key: shapes.CONFIG[key] for key in FIXED},
    **keys("default_permissions additional_developer_instructions", str),
    **keys("features feature_requirements allowed_permission_profiles", {"*": bool}),
    "allowed_approval_policies": [shapes.APPROVAL_POLICY],
    "allowed_approvals_reviewers": [shapes.REVIEWER],
    "allowed_sandbox_modes": [shapes.SANDBOX_MODE | {"external-sandbox"}],
    "allowed_web_search_modes": [shapes.WEB_SEARCH],
    "allowed_login_methods": [shapes.LOGIN_METHOD],
    "allowed_chatgpt_workspaces": [str],
    "allow_managed_hooks_only": bool,
    "enforce_residency": {"us"},
    "permissions": {"filesystem": {"deny_read": [Path]}, "*": shapes.PERMISSION_PROFILE},
    "mcp_servers": {"*": {"identity": {}}},
    "experimental_network": {},
    "auto_review": {"required_on_models": [str]},
    "models": {"new_thread": {"*": str}},
}
_ALLOWED = {
    "approval_policy": "allowed_approval_policies",
    "approvals_reviewer": "allowed_approvals_reviewers",
    "sandbox_mode": "allowed_sandbox_modes",
    "web_search": "allowed_web_search_modes",
    "login_method": "allowed_login_methods",
}
_OLD_NAMES = {"on-failure": "on-request", "guardian_subagent": "auto_review"}


def canonical(value: Any) -> Any:
    """An approval policy or a reviewer, as the protocol spells it today."""
    if isinstance(value, dict):
        kinds = ("sandbox_approval", "rules", "skill_approval", "request_permissions", "mcp_elicitations")
        return {"granular": {kind: lookup(value, ("granular", kind)) is True for kind in kinds}}
    return _OLD_NAMES.get(value, value)


class Requirements:
    def __init__(self, values: Table, managed_config: Table, path: str) -> None:
        """The policies that managed_config.toml sets are requirements as well."""
        self.path, self.values = path, dict(values)
        if features := self.values.pop("feature_requirements", None):
            self.values.setdefault("features", features)
        for key in ("approval_policy", "approvals_reviewer", "sandbox_mode"):
            if value := managed_config.get(key):
                also = {"sandbox_mode": ["read-only"], "approvals_reviewer": ["user"]}.get(key, [])
                self.values[_ALLOWED[key]] = [value, *(each for each in also if each != value)]

    def get(self, *path: str, default: Any = None) -> Any:
        value = lookup(self.values, path)
        return default if value is None else value

    def allowed(self, key: str) -> list[Any] | None:
        """The values that a setting may take, or None when it is free."""
        listed = self.values.get(_ALLOWED[key])
        if listed is None:
            return None
        always = ["disabled"] if key == "web_search" and "disabled" not in listed else []
        return [canonical(value) for value in listed] + always

    def refusal(self, key: str, value: Any) -> str | None:
        allowed = self.allowed(key)
        if allowed is None or canonical(value) in allowed:
            return None
        return self.not_allowed(key, value, allowed)

    def not_allowed(self, key: str, value: Any, allowed: list[Any]) -> str:
        choices = ", ".join(map(str, allowed))
        return f"invalid value for `{key}`: `{value}` is not in the allowed set [{choices}] (set by {self.path})"

    def limits_network(self) -> bool:
        """Limiting a command to some domains takes a proxy. Without one, none is safer than all."""
        network = self.get("experimental_network", default={})
        lists = ("domains", "allowed_domains", "denied_domains", "managed_allowed_domains_only")
        return any(map(network.get, lists))

    def imposed_on(self, values: Table) -> Table:
        if not self.values:
            return values
        values = merge(values, {key: self.values[key] for key in FIXED if key in self.values})
        # These replace the user's tables whole: a merge would let the user add to them.
        for key in ("model_providers", "permissions"):
            if ours := {name: table for name, table in self.get(key, default={}).items() if name != "filesystem"}:
                values[key] = values.get(key, {}) | ours
        if (modes := self.allowed("web_search")) and values.get("web_search") not in modes:
            values["web_search"] = "cached" if "cached" in modes else modes[0]
        if "mcp_servers" in values:
            values["mcp_servers"] = {
                name: server if self.allows_mcp_server(name, server) else server | {"enabled": False}
                for name, server in values["mcp_servers"].items()
            }
        return values

    def allows_mcp_server(self, name: str, server: Table, plugin_id: str | None = None) -> bool:
        listed = self.get("mcp_servers")
        if plugin_id and listed != {}:
            plugins = self.get("plugins")
            listed = None if plugins is None else lookup(plugins, (plugin_id, "mcp_servers")) or {}
        if listed is None:
            return True
        identity = lookup(listed, (name, "identity")) or {}
        if "url" in identity:
            return "command" not in server and _matches(identity["url"], server.get("url"))
        command, arguments = identity.get("command"), server.get("args", [])
        if not isinstance(command, dict):
            return "url" not in server and _matches(command, server.get("command"))
        wanted = command.get("args", [])
        return (
            "url" not in server
            and _matches(command.get("executable"), server.get("command"))
            and len(wanted) == len(arguments)
            and all(map(_matches, wanted, arguments))
        )


def _matches(matcher: Any, text: str | None) -> bool:
    match matcher:
        case _ if text is None:
            return False
        case {"match": "prefix", "value": str(prefix)}:
            return text.startswith(prefix)
        case {"match": "regex", "expression": str(expression)}:
            return re.fullmatch(expression, text) is not None
        case {"match": "exact", "value": exact} | exact:
            return bool(text == exact)
