"""Skills."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from appserver.config.presence import SkillSources
from appserver.config.store import ConfigStore
from appserver.extensions.skills.enablement import set_enabled
from appserver.extensions.skills.library import SkillLibrary
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive, shared_read

if TYPE_CHECKING:
    from appserver.protocol.skills import (
        SkillsConfigWriteParams,
        SkillsConfigWriteResponse,
        SkillsExtraRootsSetParams,
        SkillsExtraRootsSetResponse,
        SkillsListEntry,
        SkillsListParams,
        SkillsListResponse,
    )


@method("skills/list", scope=shared_read("config"))
async def list_skills(ctx: Context, params: SkillsListParams) -> SkillsListResponse:
    """List the skills that apply in each folder, and those that failed to load."""
    data: list[SkillsListEntry] = []
    for cwd in params.get("cwds") or [ctx.app.folder()]:
        try:
            config = ctx.app.get(ConfigStore).load(folder := ctx.app.folder(cwd))
            shelf = await ctx.app.get(SkillLibrary).shelf(config, folder, thorough=params.get("forceReload", False))
            data.append({"cwd": cwd, "skills": shelf.views, "errors": shelf.errors})
        except (RpcError, ValueError) as error:
            data.append({"cwd": cwd, "skills": [], "errors": [{"path": cwd, "message": str(error)}]})
    return {"data": data}


@method("skills/extraRoots/set", scope=exclusive("config"))
def set_extra_roots(ctx: Context, params: SkillsExtraRootsSetParams) -> SkillsExtraRootsSetResponse:
    """Look for skills in these folders too, until the server ends."""
    ctx.app.get(SkillSources).extra_roots = list(map(os.path.normpath, params["extraRoots"]))
    ctx.app.broadcast("skills/changed", {})
    return {}


@method("skills/config/write", scope=exclusive("config"))
async def write_config(ctx: Context, params: SkillsConfigWriteParams) -> SkillsConfigWriteResponse:
    """Turn a skill on or off, by its name or its path."""
    await set_enabled(ctx.app, dict(params), params["enabled"])
    return {"effectiveEnabled": params["enabled"]}
