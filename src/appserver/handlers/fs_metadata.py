"""The one file method that is quick enough to run inline, and needs no library."""

from __future__ import annotations

import os
import stat
from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method

if TYPE_CHECKING:
    from appserver.protocol.fs import FsGetMetadataParams, FsGetMetadataResponse


@method("fs/getMetadata")
def get_metadata(ctx: Context, params: FsGetMetadataParams) -> FsGetMetadataResponse:
    """Describe what a path leads to."""
    path = os.path.normpath(params["path"])
    status = os.lstat(path)
    if is_link := stat.S_ISLNK(status.st_mode):
        status = os.stat(path)
    is_file = stat.S_ISREG(status.st_mode)
    return {
        "isDirectory": stat.S_ISDIR(status.st_mode),
        "isFile": is_file,
        "isSymlink": is_link,
        # Linux's stat has no birth time, and Codex gives 0 there too.
        "createdAtMs": int(getattr(status, "st_birthtime", 0) * 1000),
        "modifiedAtMs": status.st_mtime_ns // 1_000_000,
        "sizeBytes": status.st_size if is_file else None,
    }
