"""A client's watches, which end with its connection."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import WATCH
from appserver.workspace.files import displayable
from appserver.workspace.watch import Changes, begin_watch

if TYPE_CHECKING:
    from appserver.protocol.fs import FsUnwatchParams, FsUnwatchResponse, FsWatchParams, FsWatchResponse
    from appserver.runtime.peer import Peer

MAX_WATCHES = 4096


class _Watches(dict[str, asyncio.Task[None]]):
    """Each watch ends with the task that reports it."""

    def __init__(self, _peer: Peer) -> None:
        super().__init__()


@method("fs/watch", scope=WATCH)
async def start_watch(ctx: Context, params: FsWatchParams) -> FsWatchResponse:
    """Report changes to a file, or to what is directly inside a folder, as `fs/changed`."""
    watches, name, path = ctx.peer.get(_Watches), params["watchId"], os.path.normpath(params["path"])
    if name in watches:
        raise RpcError(f"watchId already exists: {name}")
    if len(watches) >= MAX_WATCHES:
        raise RpcError(f"a connection may have {MAX_WATCHES} watches at most")
    changes = await begin_watch(ctx.app, [path])
    watches[name] = ctx.peer.spawn(_report(ctx.peer, name, changes))
    watches[name].add_done_callback(lambda _: changes.close())
    return {"path": path}


@method("fs/unwatch", scope=WATCH)
def stop_watch(ctx: Context, params: FsUnwatchParams) -> FsUnwatchResponse:
    """End a watch. Nothing is reported for it after the response."""
    if reporting := ctx.peer.get(_Watches).pop(params["watchId"], None):
        reporting.cancel()
    return {}


async def _report(peer: Peer, name: str, changes: Changes) -> None:
    try:
        async for paths in changes:
            peer.notify("fs/changed", {"watchId": name, "changedPaths": [displayable(path) for path in paths]})
            await peer.room()
    except OSError as error:
        peer.notify("warning", {"threadId": None, "message": displayable(f"watch {name} has ended: {error}")})
