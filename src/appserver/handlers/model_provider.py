"""The providers that a user can choose from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config import views
from appserver.config.edit import Edit, edit_config, refused
from appserver.config.store import ConfigStore
from appserver.providers import definitions, editing
from appserver.providers.provider import Provider
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive, shared_read

if TYPE_CHECKING:
    from appserver.config.tables import Table
    from appserver.protocol.config import ConfigWriteResponse
    from appserver.protocol.models import (
        ModelProviderCapabilitiesReadParams,
        ModelProviderCapabilitiesReadResponse,
        ModelProviderConfigWriteParams,
        ModelProviderConfigWriteResponse,
        ModelProviderDefaultSetParams,
        ModelProviderListParams,
        ModelProviderListResponse,
    )

_DEFAULT = ("model_provider",)


@method("modelProvider/list", scope=shared_read("config"))
def list_providers(ctx: Context, params: ModelProviderListParams) -> ModelProviderListResponse:
    """List the providers that are configured, and say which is the default."""
    config = ctx.app.get(ConfigStore).load()
    default = config.get(*_DEFAULT, default=definitions.DEFAULT_PROVIDER)
    ids = {"openai", default, *config.get("model_providers", default=()), *ctx.app.additions.providers}
    tables = {each: definitions.find(ctx.app, config, each) for each in sorted(ids)}
    layers = [layer.source["type"] for layer in config.layers if "model_provider" in layer.values]
    return {
        "data": [editing.summary(config, each, table) for each, table in tables.items() if table is not None],
        "defaultProviderId": default,
        "canChangeDefault": "sessionFlags" not in layers and not config.requirements.get(*_DEFAULT),
    }


@method("modelProvider/config/write", scope=exclusive("config"))
async def write(ctx: Context, params: ModelProviderConfigWriteParams) -> ModelProviderConfigWriteResponse:
    """Add a provider to the user's config.toml, or change one."""
    store, provider_id = ctx.app.get(ConfigStore), ""
    config = store.load()

    def edits(stored: Table) -> list[Edit]:
        nonlocal provider_id
        provider_id, planned = editing.plan(config, params["settings"], stored)
        return planned

    await edit_config(ctx.app, edits)
    config = store.load()
    return {"provider": editing.summary(config, provider_id, config.get("model_providers", provider_id, default={}))}


@method("modelProvider/default/set", scope=exclusive("config"))
async def set_default(ctx: Context, params: ModelProviderDefaultSetParams) -> ConfigWriteResponse:
    """Choose the provider of new threads."""
    store, provider_id = ctx.app.get(ConfigStore), params["providerId"]
    if definitions.find(ctx.app, store.load(), provider_id) is None:
        raise refused("configValidationError", f"Model provider `{provider_id}` is not configured.")
    if store.load().requirements.get(*_DEFAULT) not in (None, provider_id):
        raise refused("configLayerReadonly", "The model provider is set by your administrator.")
    values = await edit_config(ctx.app, [Edit(_DEFAULT, provider_id)])
    return views.written(store.load(), store.path, values, [_DEFAULT])


@method("modelProvider/capabilities/read")
def read_capabilities(
    ctx: Context, params: ModelProviderCapabilitiesReadParams
) -> ModelProviderCapabilitiesReadResponse:
    """Say which hosted tools the default provider has."""
    config = ctx.app.get(ConfigStore).load()
    provider = Provider(ctx.app, config, config.get(*_DEFAULT, default=definitions.DEFAULT_PROVIDER))
    return {"imageGeneration": False, "webSearch": provider.supports_web_search}
