"""Git."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.workspace.remote_diff import diff_to_remote

if TYPE_CHECKING:
    from appserver.protocol.fs import GitDiffToRemoteParams, GitDiffToRemoteResponse


@method("gitDiffToRemote", listed=False)
async def git_diff_to_remote(ctx: Context, params: GitDiffToRemoteParams) -> GitDiffToRemoteResponse:
    """Diff a work tree, untracked files included, against the nearest commit that a remote has."""
    sha, diff = await diff_to_remote(ctx.app, params["cwd"])
    return {"sha": sha, "diff": diff}
