"""A thread's settings, from the configuration and from what a client overrides, within the requirements."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import TYPE_CHECKING, Any

from appserver.config import permissions
from appserver.config.permissions import Permissions
from appserver.config.requirements import canonical
from appserver.config.shapes import absolute
from appserver.config.store import ConfigStore
from appserver.config.tables import split_key
from appserver.config.warnings import notice, warn, warn_of_configuration
from appserver.protocol.errors import RpcError
from appserver.providers.catalog import Catalog
from appserver.providers.provider import DEFAULT_MODEL, DEFAULT_PROVIDER, Provider
from appserver.threads.settings import Settings, given

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

# The keys of the configuration that a thread keeps as settings of its own.
_SETTINGS = {
    "model": "model",
    "model_provider": "provider",
    "approval_policy": "approval_policy",
    "approvals_reviewer": "reviewer",
    "model_reasoning_effort": "effort",
    "model_reasoning_summary": "summary",
    "service_tier": "service_tier",
    "personality": "personality",
}
_PERMISSION_KEYS = {"sandbox_mode", "default_permissions"}


def initial_settings(app: App, params: Mapping[str, Any]) -> Settings:
    cwd = _folder(app, params.get("cwd"))
    warn_of_configuration(app, app.peers, cwd)
    config = app.get(ConfigStore).load(cwd, params.get("config"))
    chosen = _asked_for(config, cwd, params) or permissions.choose(config, cwd)
    defaults = Settings(
        model=DEFAULT_MODEL,
        provider=DEFAULT_PROVIDER,
        cwd=cwd,
        workspace_roots=[cwd, *_configured_roots(config, cwd, chosen)],
        approval_policy=config.approval_policy(),
        reviewer="user",
        sandbox=chosen.sandbox,
        permission_profile=chosen.profile,
    )
    configured = defaults._replace(**given(**{field: config.get(key) for key, field in _SETTINGS.items()}))
    settings = overridden(app, configured, params, params.get("config"))
    # Only a catalog file can say for certain that a model is not there.
    may_fall_back = params.get("allowProviderModelFallback") and config.get("model_catalog_json")
    is_named = config.get("model") or params.get("model")
    if is_named and not may_fall_back:
        return settings
    known = app.get(Catalog).known(Provider(app, config, settings.provider))
    if is_named and settings.model in known:
        return settings
    default = next((model.id for model in known.values() if not model.hidden), settings.model)
    return _constrained(app, config, settings._replace(model=default), ())


def overridden(
    app: App,
    settings: Settings,
    params: Mapping[str, Any],
    config_overrides: dict[str, Any] | None,
    *,
    strict: bool = False,
) -> Settings:
    """Takes the params of any method that starts, resumes or forks a thread, or changes its settings.

    What the requirements forbid gives way to what they allow, with a warning. If `strict`, asking for it is an error.
    """
    cwd = _folder(app, params.get("cwd") or settings.cwd)
    config = app.get(ConfigStore).load(cwd, config_overrides)
    named = {split_key(key)[0] for key in params.get("config") or ()}
    if "profile" in named:
        named.update(key for layer in config.layers if layer.source.get("profile") for key in layer.values)
    changes = given(**{field: config.get(key) for key, field in _SETTINGS.items() if key in named})
    changes |= given(
        model=params.get("model"),
        provider=config.requirements.get("model_provider") or params.get("modelProvider"),
        cwd=cwd,
        approval_policy=params.get("approvalPolicy"),
        reviewer=params.get("approvalsReviewer"),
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
    asked = _asked_for(config, cwd, params)
    changes |= _reach(config, cwd, settings, params, asked or _reconsidered(config, cwd, settings, named))
    changed = settings._replace(**changes)
    changed = changed._replace(approval_policy=canonical(changed.approval_policy), reviewer=canonical(changed.reviewer))
    Provider(app, config, changed.provider)
    if not config.requirements.values:
        return changed
    insisted = given(
        approval_policy=params.get("approvalPolicy"), reviewer=params.get("approvalsReviewer"), sandbox=asked
    )
    return _constrained(app, config, changed, insisted if strict else ())


def _reach(
    config: Config, cwd: str, settings: Settings, params: Mapping[str, Any], chosen: Permissions | None
) -> dict[str, Any]:
    """The thread's workspace roots, and its new permissions if any are `chosen`."""
    named = params.get("runtimeWorkspaceRoots")
    roots = [cwd if root == settings.cwd else root for root in settings.workspace_roots] if named is None else named
    if chosen is None:
        return {"workspace_roots": [*dict.fromkeys(roots)]}
    sandbox: Any = chosen.sandbox
    if named is None:
        before: Any = settings.sandbox.get("writableRoots", ())
        configured = [root for root in roots if root != cwd and root in before]
        if not params.get("sandboxPolicy"):
            # A root that the user has taken out of the configuration must not live on here.
            roots = [root for root in roots if root not in configured] + _configured_roots(config, cwd, chosen)
        elif configured and sandbox["type"] == "workspaceWrite":
            sandbox = sandbox | {"writableRoots": [*dict.fromkeys([*configured, *sandbox.get("writableRoots", ())])]}
    return {"workspace_roots": [*dict.fromkeys(roots)], "sandbox": sandbox, "permission_profile": chosen.profile}


def _configured_roots(config: Config, cwd: str, chosen: Permissions) -> list[str]:
    """As in Codex, `writable_roots` join the workspace, and so outlast the `sandboxPolicy` of a turn."""
    roots = () if chosen.profile else config.get("sandbox_workspace_write", "writable_roots", default=())
    return [absolute(root, cwd) for root in roots]


def _folder(app: App, path: str | None) -> str:
    if path and "\0" in path:
        raise RpcError("invalid cwd: it holds a null character")
    return app.folder(path)


def _asked_for(config: Config, cwd: str, params: Mapping[str, Any]) -> Permissions | None:
    profile = params.get("permissions")
    for rival in ("sandbox", "sandboxPolicy"):
        if profile and params.get(rival):
            raise RpcError(f"`permissions` cannot be combined with `{rival}`")
    if profile or params.get("sandbox"):
        return permissions.choose(config, cwd, mode=params.get("sandbox"), profile=profile)
    return Permissions(params["sandboxPolicy"]) if params.get("sandboxPolicy") else None


def _reconsidered(config: Config, cwd: str, settings: Settings, named: set[str]) -> Permissions | None:
    """The thread's permissions as its new configuration or folder makes them, if either bears on them."""
    if named & _PERMISSION_KEYS:
        return permissions.choose(config, cwd)
    if settings.permission_profile and settings.permission_profile["id"] not in permissions.BUILT_IN:
        return permissions.choose(config, cwd, profile=settings.permission_profile["id"])
    if "sandbox_workspace_write" in named and settings.sandbox["type"] == "workspaceWrite":
        return permissions.choose(config, cwd, mode="workspace-write")
    return None


def _constrained(app: App, config: Config, settings: Settings, insisted: Container[str]) -> Settings:
    """A forbidden value is replaced, unless its field is `insisted` on: that is an error."""

    def objects(reason: str | None, field: str) -> bool:
        if reason and field in insisted:
            raise RpcError(f"invalid thread settings override: {reason}")
        if reason:
            warn(app.peers, [notice(f"A setting is disallowed by requirements, and falls back: {reason}")])
        return reason is not None

    requirements = config.requirements
    for key in ("approval_policy", "approvals_reviewer"):
        field = _SETTINGS[key]
        if objects(reason := requirements.refusal(key, getattr(settings, field)), field):
            if not (allowed := requirements.allowed(key)):
                raise RpcError(f"failed to load configuration: {reason}")
            settings = settings._replace(**{field: allowed[0]})
    chosen = Permissions(settings.sandbox, settings.permission_profile)
    if objects(permissions.refusal(config, chosen), "sandbox"):
        if chosen.sandbox["type"] == "dangerFullAccess" and settings.approval_policy == "never":
            raise RpcError(
                'failed to load configuration: `approval_policy = "never"` cannot be used because requirements do not '
                "allow full access, and the agent could then neither write nor ask to"
            )
        chosen = permissions.permitted(config, chosen, settings.cwd)
    if settings.model in requirements.get("auto_review", "required_on_models", default=()):
        settings = settings._replace(reviewer="auto_review")
    return settings._replace(sandbox=chosen.sandbox, permission_profile=chosen.profile)
