"""Adds, upgrades and removes the marketplaces that config.toml names."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from appserver.config.edit import Edit, edit_config
from appserver.config.store import ConfigStore
from appserver.extensions.documents import Json, table
from appserver.extensions.plugins.fetch import clone, is_up_to_date
from appserver.extensions.plugins.install import refresh
from appserver.extensions.plugins.layout import check_name, marketplace_clone
from appserver.extensions.plugins.listing import States, configured_sources
from appserver.extensions.plugins.marketplace import Marketplace, find_marketplace_file, load_marketplace_root
from appserver.extensions.plugins.policy import RESERVED, check_source
from appserver.extensions.staging import Trash, staging, swap_in
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.extensions.plugins.sources import MarketplaceSource
    from appserver.protocol.plugins import MarketplaceAddResponse, MarketplaceRemoveResponse, MarketplaceUpgradeResponse
    from appserver.runtime.app import App

# Left in a clone until all of its installed plugins have followed it, so that the next upgrade tries again.
_UNFINISHED = ".git/appserver-unfinished"


async def add(app: App, source: MarketplaceSource) -> MarketplaceAddResponse:
    config = app.get(ConfigStore).load()
    check_source(config, source)
    present = {
        n: each for n, each in configured_sources(config).items() if find_marketplace_file(each.root(app.home, n))
    }
    for name, each in present.items():
        if each == source:
            return {"marketplaceName": name, "installedRoot": each.root(app.home, name), "alreadyAdded": True}
    async with staging(f"{app.home}/.tmp") as stage:
        staged = await _fetch(app, source, stage)
        name, root = staged.name, source.root(app.home, staged.name)
        if RESERVED.fullmatch(name):
            raise RpcError(f"marketplace `{name}` is reserved and cannot be added from this source")
        if name in present:
            problem = "is already added from a different source; remove it before adding this source"
            raise RpcError(f"marketplace '{name}' {problem}")
        if source.is_git:
            await asyncio.to_thread(swap_in, staged.root, root)
    await edit_config(app, [Edit(("marketplaces", name), source.settings())])
    return {"marketplaceName": name, "installedRoot": root, "alreadyAdded": False}


async def _fetch(app: App, source: MarketplaceSource, stage: str) -> Marketplace:
    root = f"{stage}/clone" if source.is_git else source.location
    if source.is_git:
        await clone(app, source.location, source.ref, source.sparse_paths, root)
    return await asyncio.to_thread(load_marketplace_root, root)


async def remove(app: App, name: str) -> MarketplaceRemoveResponse:
    """Its installed plugins stay, and so does the folder of a local marketplace."""
    root = marketplace_clone(app.home, check_name(name, "marketplace"))

    def edits(values: Json) -> list[Edit]:
        if name not in table(values.get("marketplaces")) and not os.path.lexists(root):
            raise RpcError(f"marketplace `{name}` is not configured or installed")
        return [Edit(("marketplaces", name), None)]

    await edit_config(app, edits)
    was_cloned = app.get(Trash).remove(root, f"{app.home}/.tmp")
    return {"marketplaceName": name, "installedRoot": root if was_cloned else None}


async def upgrade(app: App, only: str | None) -> MarketplaceUpgradeResponse:
    sources = configured_sources(app.get(ConfigStore).load())
    chosen = {name: source for name, source in sources.items() if source.is_git and only in (None, name)}
    if only is not None and not chosen:
        raise RpcError(f"marketplace `{only}` is not configured as a Git marketplace")
    outcome: MarketplaceUpgradeResponse = {"selectedMarketplaces": list(chosen), "upgradedRoots": [], "errors": []}
    for name, source in chosen.items():
        root = source.root(app.home, name)
        try:
            if await _upgrade_clone(app, name, source, root):
                outcome["upgradedRoots"].append(root)
            problems = await _upgrade_plugins(app, root) if os.path.exists(f"{root}/{_UNFINISHED}") else []
        except (RpcError, OSError) as error:
            problems = [str(error)]
        outcome["errors"] += [{"marketplaceName": name, "message": problem} for problem in problems]
    return outcome


async def _upgrade_clone(app: App, name: str, source: MarketplaceSource, root: str) -> bool:
    check_source(app.get(ConfigStore).load(), source)
    if await is_up_to_date(app, source.location, source.ref, root):
        return False
    async with staging(f"{app.home}/.tmp") as stage:
        staged = await _fetch(app, source, stage)
        if staged.name != name:
            raise RpcError(f"upgraded marketplace name `{staged.name}` does not match configured marketplace `{name}`")
        open(f"{staged.root}/{_UNFINISHED}", "x").close()
        await asyncio.to_thread(swap_in, staged.root, root)
    return True


async def _upgrade_plugins(app: App, root: str) -> list[str]:
    marketplace = await asyncio.to_thread(load_marketplace_root, root)
    states, problems = States(app, app.get(ConfigStore).load()), []
    for entry in marketplace.entries.values():
        try:
            if states.summary(entry)["installed"]:
                await refresh(app, marketplace, entry)
        except (RpcError, OSError) as error:
            problems.append(f"failed to refresh plugin cache for {entry.id}: {error}")
    if not problems:
        os.unlink(f"{root}/{_UNFINISHED}")
    return problems
