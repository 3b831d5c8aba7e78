"""The configuration and the requirements, as clients read them."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import orjson

from appserver.config.document import ConfigError
from appserver.config.features import FEATURES
from appserver.config.projects import find_project
from appserver.config.requirements import Requirements, canonical
from appserver.config.settings import Config, Layer, version_of
from appserver.config.shapes import CONFIG
from appserver.config.store import project_layer
from appserver.config.tables import Table, camel_case, children, lookup, merge
from appserver.config.warnings import untrusted_reason

if TYPE_CHECKING:
    from appserver.protocol.config import ConfigLayer, ConfigWriteResponse, OverriddenMetadata
    from appserver.runtime.app import App

_NESTED = (dict, list)
# These come first, in the protocol's order.
_TYPED = """model review_model model_context_window model_auto_compact_token_limit model_auto_compact_token_limit_scope
model_provider approval_policy approvals_reviewer sandbox_mode sandbox_workspace_write forced_chatgpt_workspace_id
forced_login_method web_search tools instructions developer_instructions compact_prompt model_reasoning_effort
model_reasoning_summary model_verbosity service_tier analytics apps browser_use computer_use desktop"""
_DEFAULTS: Table = {
    **dict.fromkeys([*_TYPED.split(), *CONFIG]),
    **{key: {} for key in ("model_providers", "mcp_servers", "plugins", "marketplaces", "profiles")},
    "allow_login_shell": True,
    "project_doc_max_bytes": 32 << 10,
    "project_doc_fallback_filenames": [],
    "project_root_markers": [".git"],
    "cli_auth_credentials_store": "file",
}
# What a table holds once it is there at all.
_TABLE_DEFAULTS: Table = {
    "sandbox_workspace_write": {
        "writable_roots": [],
        **dict.fromkeys(("network_access", "exclude_tmpdir_env_var", "exclude_slash_tmp"), False),
    },
    "analytics": {"enabled": None},
}
_REQUIREMENTS = """modelProvider modelProviders allowedLoginMethods cliAuthCredentialsStore chatgptBaseUrl
additionalDeveloperInstructions allowedApprovalPolicies allowedApprovalsReviewers allowedSandboxModes
allowedWindowsSandboxImplementations allowedPermissionProfiles defaultPermissions allowedWebSearchModes
allowManagedHooksOnly allowBrowserAndComputerUse allowAppshots allowRemoteControl computerUse browserUse inAppBrowser
featureRequirements hooks enforceResidency network application autoReview models sqliteHome logDir modelCatalogJson
checkForUpdateOnStartup allowLoginShell feedback otel"""
_HOOK_EVENTS = """PreToolUse PermissionRequest PostToolUse PreCompact PostCompact SessionStart SessionEnd
UserPromptSubmit SubagentStart SubagentStop Stop Interrupt PreModelRequest PostModelRequest"""
# The keys inside these are the administrator's own names.
_VERBATIM = {
    *("model_providers", "allowed_permission_profiles", "features", "domains", "unix_sockets", "bundle_ids", "aumids"),
    *("input", "otel"),
}


@functools.lru_cache(16)
def effective(config: Config) -> tuple[Any, Any]:
    """The values and their origins, encoded once for as long as no file changes."""
    values = merge(_DEFAULTS, config.values)
    values["features"] = {name: config.feature(name) for name in FEATURES} | (values["features"] or {})
    values |= {key: defaults | values[key] for key, defaults in _TABLE_DEFAULTS.items() if values[key] is not None}
    values |= {key: canonical(values[key]) for key in ("approval_policy", "approvals_reviewer") if values[key]}
    if values["tools"] is not None:
        search = values["tools"].get("web_search")
        unset = dict.fromkeys(("context_size", "allowed_domains", "location"))
        values["tools"] = {"web_search": {key: search.get(key) for key in unset} if isinstance(search, dict) else None}
    origins: Table = {}
    for layer in config.layers:
        _credit(origins, orjson.Fragment(orjson.dumps(layer.metadata())), "", layer.values, config.values)
    return orjson.Fragment(orjson.dumps(values)), orjson.Fragment(orjson.dumps(origins))


def _credit(origins: Table, layer: object, prefix: str, given: Table, merged: Table) -> None:
    """Names `layer` as the origin of each value of `given` whose key is still there in `merged`."""
    for key, value in given.items():
        if (kept := merged.get(key)) is None:
            continue
        if isinstance(value, _NESTED) and isinstance(kept, _NESTED):
            _credit(origins, layer, f"{prefix}{key}.", children(value), children(kept))
        elif not isinstance(value, _NESTED) and not isinstance(kept, _NESTED):
            origins[prefix + key] = layer


def layers(app: App, config: Config, cwd: str | None) -> list[ConfigLayer]:
    """The highest first, with those of an untrusted project among them."""
    views = [_layer(layer) for layer in config.layers]
    project = find_project(os.path.abspath(cwd), config.values, app.home) if cwd else None
    at = sum(layer.source["type"] in ("system", "user", "project") for layer in config.layers)
    for folder in reversed(project.folders) if project else ():
        if project and not folder.trusted:
            try:
                layer = project_layer(folder.path)
            except ConfigError:
                layer = Layer({"type": "project", "dotCodexFolder": folder.path}, {}, {})
            views.insert(at, _layer(layer) | {"disabledReason": untrusted_reason(app, project.root)})
    return views[::-1]


def _layer(layer: Layer) -> Any:
    return {"name": layer.source, "version": version_of(layer.written), "config": layer.values}


def written(config: Config, file: str, values: Table, paths: Sequence[Sequence[str]]) -> ConfigWriteResponse:
    """The answer to a write of `paths` that left `file` with `values`."""
    overridden = overriding(config, paths)
    return {
        "status": "okOverridden" if overridden else "ok",
        "version": version_of(values),
        "filePath": file,
        "overriddenMetadata": overridden,
    }


def overriding(config: Config, paths: Sequence[Sequence[str]]) -> OverriddenMetadata | None:
    """The first of `paths` for which a layer above the user's has the last word."""
    user = next(at for at, layer in enumerate(config.layers) if layer.source["type"] == "user")
    for path in paths:
        value = config.get(*path)
        for layer in reversed(config.layers[user + 1 :]):
            if lookup(layer.values, path) is not None and value != lookup(config.layers[user].values, path):
                message = f"Overridden by {layer.source.get('file', 'session flags')}"
                return {"message": message, "overridingLayer": layer.metadata(), "effectiveValue": value}
    return None


def requirements_view(requirements: Requirements) -> Any:
    if not requirements.values:
        return None
    given = _camel(requirements.values)
    view = {name: given.get(name) for name in _REQUIREMENTS.split()}
    modes = requirements.allowed("sandbox_mode")
    view |= {
        "allowedLoginMethods": requirements.get("allowed_login_methods", default=["api", "chatgpt"]),
        "allowedApprovalPolicies": requirements.allowed("approval_policy"),
        "allowedApprovalsReviewers": requirements.allowed("approvals_reviewer"),
        "allowedSandboxModes": modes and [mode for mode in modes if mode != "external-sandbox"],
        "allowedWebSearchModes": requirements.allowed("web_search"),
        "allowedWindowsSandboxImplementations": requirements.get("windows", "allowed_sandbox_implementations"),
        "featureRequirements": given.get("features"),
        "network": given.get("experimentalNetwork"),
    }
    if hooks := view["hooks"]:
        view["hooks"] = hooks | {event: list(map(_hook_group, hooks.get(event, ()))) for event in _HOOK_EVENTS.split()}
    return view


def _hook_group(group: Table) -> Table:
    handlers = [{"async": False, **each, "timeoutSec": each.get("timeout")} for each in group.get("hooks", ())]
    return {"matcher": group.get("matcher"), "hooks": handlers}


def _camel(value: Any) -> Any:
    if isinstance(value, dict):
        return {camel_case(key): each if key in _VERBATIM else _camel(each) for key, each in value.items()}
    return list(map(_camel, value)) if isinstance(value, list) else value
