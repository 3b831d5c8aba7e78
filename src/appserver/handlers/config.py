"""Reading and writing the configuration."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from appserver.config import permissions, views
from appserver.config.document import ConfigError
from appserver.config.edit import Edit, edit_config, refused
from appserver.config.features import FEATURES, SET_AT_RUNTIME
from appserver.config.settings import Config
from appserver.config.store import ConfigStore
from appserver.config.tables import Table, split_key
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.rpc.methods import Context, method
from appserver.rpc.paging import page
from appserver.scopes.keys import exclusive, shared_read

if TYPE_CHECKING:
    from appserver.protocol.config import (
        ConfigBatchWriteParams,
        ConfigEdit,
        ConfigReadParams,
        ConfigReadResponse,
        ConfigValueWriteParams,
        ConfigWriteResponse,
        ExperimentalFeature,
        ExperimentalFeatureEnablementSetParams,
        ExperimentalFeatureEnablementSetResponse,
        ExperimentalFeatureListParams,
        ExperimentalFeatureListResponse,
    )
    from appserver.protocol.permissions import (
        PermissionProfileListParams,
        PermissionProfileListResponse,
        PermissionProfileSummary,
    )
    from appserver.protocol.requirements import ConfigRequirementsReadResponse

_WRITE, _READ = exclusive("config"), shared_read("config")


def _load(ctx: Context, cwd: str | None = None, overrides: Table | None = None) -> Config:
    try:
        return ctx.app.get(ConfigStore).load(cwd, overrides)
    except ConfigError as error:
        raise RpcError(f"failed to read configuration layers: {error.details}", INTERNAL_ERROR) from None


@method("config/read", scope=_READ)
def read(ctx: Context, params: ConfigReadParams) -> ConfigReadResponse:
    """Read the configuration that is in effect, and the layer that each value comes from."""
    config = _load(ctx, params.get("cwd"))
    values, origins = views.effective(config)
    layers = views.layers(ctx.app, config, params.get("cwd")) if params.get("includeLayers") else None
    return {"config": values, "origins": origins, "layers": layers}


@method("config/value/write", scope=_WRITE)
async def write_value(ctx: Context, params: ConfigValueWriteParams) -> ConfigWriteResponse:
    """Set or remove one key of the user's config.toml."""
    return await _write(ctx, [params], params.get("filePath"), params.get("expectedVersion"))


@method("config/batchWrite", scope=_WRITE)
async def write_batch(ctx: Context, params: ConfigBatchWriteParams) -> ConfigWriteResponse:
    """Change several keys of the user's config.toml: all of them, or none."""
    return await _write(ctx, params["edits"], params.get("filePath"), params.get("expectedVersion"))


async def _write(ctx: Context, given: list[ConfigEdit], file: str | None, version: str | None) -> ConfigWriteResponse:
    path = ctx.app.get(ConfigStore).path
    if file and os.path.realpath(os.path.expanduser(file)) != os.path.realpath(path):
        raise refused("configLayerReadonly", "Only writes to the user config are allowed")
    try:
        edits = [Edit(split_key(each["keyPath"]), each["value"], each["mergeStrategy"] == "upsert") for each in given]
    except ValueError as error:
        raise refused("configValidationError", str(error)) from None
    try:
        values = await edit_config(ctx.app, edits, expected_version=version)
    except ConfigError as error:
        raise RpcError(error.message, INTERNAL_ERROR) from None
    return views.written(_load(ctx), path, values, [edit.path for edit in edits])


@method("configRequirements/read", scope=_WRITE)
def read_requirements(ctx: Context, params: None) -> ConfigRequirementsReadResponse:
    """Read what the administrator requires, if anything."""
    return {"supportsIndependentSpeedModes": True, "requirements": views.requirements_view(_load(ctx).requirements)}


@method("permissionProfile/list", scope=_READ)
def list_profiles(ctx: Context, params: PermissionProfileListParams) -> PermissionProfileListResponse:
    """List the permission profiles that a thread can name, built in and configured."""
    config = _load(ctx, params.get("cwd"))
    profiles: list[PermissionProfileSummary] = [
        {
            "id": name,
            "description": config.get("permissions", name, "description"),
            "allowed": permissions.is_usable(config, name),
        }
        for name in permissions.profile_ids(config)
    ]
    data, cursor = page(profiles, params.get("cursor"), params.get("limit"), "permission profiles")
    return {"data": data, "nextCursor": cursor}


@method("experimentalFeature/list", scope=_WRITE)
def list_features(ctx: Context, params: ExperimentalFeatureListParams) -> ExperimentalFeatureListResponse:
    """List the feature flags that have an effect, as the server or one thread has them."""
    if thread_id := params.get("threadId"):
        from appserver.threads.registry import Threads

        config = ctx.app.get(Threads).live(thread_id).config()
    else:
        config = _load(ctx)
    features: list[ExperimentalFeature] = [
        {
            "name": name,
            "stage": "stable",
            "displayName": None,
            "description": feature.description,
            "announcement": None,
            "enabled": config.feature(name),
            "defaultEnabled": feature.default,
        }
        for name, feature in FEATURES.items()
    ]
    data, cursor = page(features, params.get("cursor"), params.get("limit"), "feature flags")
    return {"data": data, "nextCursor": cursor}


@method("experimentalFeature/enablement/set", scope=_WRITE)
def set_features(
    ctx: Context, params: ExperimentalFeatureEnablementSetParams
) -> ExperimentalFeatureEnablementSetResponse:
    """Switch features until the server exits, unless the configuration sets them. The answer names those taken."""
    taken = {name: on for name, on in sorted(params["enablement"].items()) if name in SET_AT_RUNTIME}
    ctx.app.get(ConfigStore).set_runtime_features(taken)
    return {"enablement": taken}
