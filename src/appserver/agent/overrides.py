"""A thread's settings, from the configuration and from what a client overrides."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.config.store import ConfigStore
from appserver.providers.provider import DEFAULT_MODEL, DEFAULT_PROVIDER, Provider
from appserver.threads.settings import Settings, given

if TYPE_CHECKING:
    from appserver.runtime.app import App


def initial_settings(app: App, params: Mapping[str, Any]) -> Settings:
    cwd = os.path.abspath(params.get("cwd") or ".")
    config = app.get(ConfigStore).load(cwd, params.get("config"))
    configured = Settings(
        model=config.get("model", default=DEFAULT_MODEL),
        provider=config.get("model_provider", default=DEFAULT_PROVIDER),
        cwd=cwd,
        workspace_roots=[cwd],
        approval_policy=config.approval_policy(),
        reviewer=config.get("approvals_reviewer", default="user"),
        sandbox=config.sandbox_policy(),
        effort=config.get("model_reasoning_effort"),
        summary=config.get("model_reasoning_summary"),
        service_tier=config.get("service_tier"),
        personality=config.get("personality"),
    )
    return overridden(app, configured, params, params.get("config"))


def overridden(
    app: App, settings: Settings, params: Mapping[str, Any], config_overrides: dict[str, Any] | None
) -> Settings:
    """Takes the params of any method that starts, resumes or forks a thread, or starts a turn."""
    cwd = os.path.abspath(params.get("cwd") or settings.cwd)
    config = app.get(ConfigStore).load(cwd, config_overrides)
    roots = params.get("runtimeWorkspaceRoots")
    changes = given(
        model=params.get("model"),
        provider=params.get("modelProvider"),
        cwd=cwd,
        workspace_roots=[cwd if root == settings.cwd else root for root in settings.workspace_roots]
        if roots is None
        else roots,
        approval_policy=params.get("approvalPolicy"),
        reviewer=params.get("approvalsReviewer"),
        sandbox=config.sandbox_policy(params["sandbox"]) if params.get("sandbox") else params.get("sandboxPolicy"),
        effort=params.get("effort"),
        summary=params.get("summary"),
        personality=params.get("personality"),
        base_instructions=params.get("baseInstructions"),
        developer_instructions=params.get("developerInstructions"),
        disabled_plugin_ids=params.get("disabledPluginIds"),
    )
    # Here null clears the value, and only absence keeps it.
    if "serviceTier" in params:
        changes["service_tier"] = params["serviceTier"]
    settings = settings._replace(**changes)
    Provider(app, config, settings.provider)
    return settings
