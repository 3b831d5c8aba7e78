"""Plugin methods that need a ChatGPT account."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.extensions.plugins.remote import catalogue, shares
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive

if TYPE_CHECKING:
    from appserver.protocol.plugins import (
        PluginShareCheckoutParams,
        PluginShareCheckoutResponse,
        PluginShareDeleteParams,
        PluginShareDeleteResponse,
        PluginShareListParams,
        PluginShareListResponse,
        PluginShareSaveParams,
        PluginShareSaveResponse,
        PluginShareUpdateTargetsParams,
        PluginShareUpdateTargetsResponse,
        PluginSkillReadParams,
        PluginSkillReadResponse,
    )


@method("plugin/skill/read", scope=exclusive("config"), duty="backend")
async def read_skill(ctx: Context, params: PluginSkillReadParams) -> PluginSkillReadResponse:
    """Read a skill of a remote plugin without installing it."""
    names = params["remoteMarketplaceName"], params["remotePluginId"], params["skillName"]
    return {"contents": await catalogue.read_skill(ctx.app, *names)}


@method("plugin/share/save", scope=exclusive("config"), duty="backend")
async def save(ctx: Context, params: PluginShareSaveParams) -> PluginShareSaveResponse:
    """Upload a plugin's folder to the workspace, as a new share or a new version of one."""
    return await shares.save(ctx.app, params)


@method("plugin/share/updateTargets", scope=exclusive("config"), duty="backend")
async def update_targets(ctx: Context, params: PluginShareUpdateTargetsParams) -> PluginShareUpdateTargetsResponse:
    """Set who can find and edit a shared plugin."""
    return await shares.update_targets(ctx.app, params)


@method("plugin/share/list", scope=exclusive("config"), duty="backend")
async def list_shares(ctx: Context, params: PluginShareListParams) -> PluginShareListResponse:
    """List the plugins that the user has shared."""
    return {"data": await shares.list_shares(ctx.app)}


@method("plugin/share/checkout", scope=exclusive("config"), duty="backend")
async def checkout(ctx: Context, params: PluginShareCheckoutParams) -> PluginShareCheckoutResponse:
    """Put an editable copy of a shared plugin in the personal marketplace."""
    return await shares.checkout(ctx.app, params["remotePluginId"])


@method("plugin/share/delete", scope=exclusive("config"), duty="backend")
async def delete(ctx: Context, params: PluginShareDeleteParams) -> PluginShareDeleteResponse:
    """Withdraw a shared plugin. Its folder on this machine stays."""
    await shares.delete(ctx.app, params["remotePluginId"])
    return {}
