"""The hooks that apply to a folder."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.extensions.hooks.discovery import Discovery, verified
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.hooks import HooksListEntry, HooksListParams, HooksListResponse


@method("hooks/list", scope=exclusive("config"))
async def list_hooks(ctx: Context, params: HooksListParams) -> HooksListResponse:
    """List the hooks of each folder, or of a thread, with their hashes and whether they are trusted."""
    if params.get("threadId") and params.get("cwds"):
        raise RpcError("specify either threadId or cwds")
    thread = ctx.app.get(Threads).live(thread_id) if (thread_id := params.get("threadId")) else None
    overrides, disabled = (thread.config_overrides, thread.settings.disabled_plugin_ids) if thread else (None, None)
    data = []
    for cwd in params.get("cwds") or [thread.settings.cwd if thread else ctx.app.folder()]:
        entry: HooksListEntry = {"cwd": cwd, "hooks": [], "warnings": [], "errors": []}
        try:
            config = ctx.app.get(ConfigStore).load(ctx.app.folder(cwd), overrides)
        except RpcError as error:
            entry["errors"].append({"path": cwd, "message": error.message})
        else:
            found = ctx.app.get(Discovery).find(config, disabled)
            hooks, warnings = await verified(ctx.app, found.hooks)
            entry["hooks"], entry["warnings"] = [hook.view() for hook in hooks], [*found.warnings, *warnings]
        data.append(entry)
    return {"data": data}
