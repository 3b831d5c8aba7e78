"""The models that a provider offers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError
from appserver.providers import definitions
from appserver.providers.catalog import Catalog
from appserver.providers.known_models import ModelInfo
from appserver.providers.provider import Provider
from appserver.rpc.methods import Context, method
from appserver.rpc.paging import page

if TYPE_CHECKING:
    from appserver.protocol.models import Model, ModelListParams, ModelListResponse, ModelServiceTier

_FAST: ModelServiceTier = {"id": "priority", "name": "Fast", "description": "Priority processing, at a higher price"}
_USUAL_EFFORTS = ("low", "medium", "high")


@method("model/list")
async def list_models(ctx: Context, params: ModelListParams) -> ModelListResponse:
    """List the models of the configured provider, or of another one."""
    config = ctx.app.get(ConfigStore).load()
    configured = config.get("model_provider", default=definitions.DEFAULT_PROVIDER)
    provider_id = params.get("modelProvider") or configured
    if definitions.find(ctx.app, config, provider_id) is None:
        data = {"type": "modelProviderNotConfigured", "modelProvider": provider_id}
        raise RpcError(f"model provider `{provider_id}` is not configured", data=data)
    provider = Provider(ctx.app, config, provider_id)
    models = await ctx.app.get(Catalog).list(provider)
    chosen = config.get("model") if provider_id == configured and not provider.is_openai else None
    if chosen and (chosen in models or not config.get("model_catalog_json")):
        models = {chosen: provider.model_info(chosen)._replace(hidden=False)} | {
            name: model for name, model in models.items() if name != chosen
        }
    default = next((model for model in models.values() if not model.hidden), None)
    shown = [model for model in models.values() if params.get("includeHidden") or not model.hidden]
    shown, cursor = page(shown, params.get("cursor"), params.get("limit"), "models")
    return {"data": [_view(model, model is default) for model in shown], "nextCursor": cursor}


def _view(model: ModelInfo, default: bool) -> Model:
    # A client sends the default back with each turn, and "none" leaves an unknown model to its own default.
    efforts = model.efforts if model.default_effort else ("none", *(model.efforts or _USUAL_EFFORTS))
    return {
        "id": model.id,
        "model": model.id,
        "upgrade": model.upgrade,
        "upgradeInfo": None,
        "availabilityNux": None,
        "displayName": model.name or model.id,
        "description": model.description,
        "modelSpecialty": None,
        "hidden": model.hidden,
        "supportedReasoningEfforts": [
            {"reasoningEffort": effort, "description": f"Reasoning effort: {effort}"} for effort in efforts
        ],
        "defaultReasoningEffort": model.default_effort or "none",
        "inputModalities": ["text", "image"] if model.images else ["text"],
        "supportsPersonality": False,
        "multiAgentVersion": None,
        "additionalSpeedTiers": ["fast"] if model.fast else [],
        "serviceTiers": [_FAST] if model.fast else [],
        "defaultServiceTier": None,
        "availableAccessPrograms": None,
        "isDefault": default,
    }
