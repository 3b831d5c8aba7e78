"""The marketplaces that the user has added."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.extensions.plugins import subscriptions
from appserver.extensions.plugins.sources import MarketplaceSource
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive

if TYPE_CHECKING:
    from appserver.protocol.plugins import (
        MarketplaceAddParams,
        MarketplaceAddResponse,
        MarketplaceRemoveParams,
        MarketplaceRemoveResponse,
        MarketplaceUpgradeParams,
        MarketplaceUpgradeResponse,
    )


@method("marketplace/add", scope=exclusive("config"))
async def add(ctx: Context, params: MarketplaceAddParams) -> MarketplaceAddResponse:
    """Add a marketplace from a folder or a git repository."""
    source = MarketplaceSource.parse(params["source"], params.get("refName"), params.get("sparsePaths") or ())
    return await subscriptions.add(ctx.app, source)


@method("marketplace/remove", scope=exclusive("config"))
async def remove(ctx: Context, params: MarketplaceRemoveParams) -> MarketplaceRemoveResponse:
    """Forget a marketplace, and delete its clone."""
    return await subscriptions.remove(ctx.app, params["marketplaceName"])


@method("marketplace/upgrade", scope=exclusive("config"))
async def upgrade(ctx: Context, params: MarketplaceUpgradeParams) -> MarketplaceUpgradeResponse:
    """Fetch one git marketplace or all of them, and upgrade the plugins installed from them."""
    return await subscriptions.upgrade(ctx.app, params.get("marketplaceName"))
