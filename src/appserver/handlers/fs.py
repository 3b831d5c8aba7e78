"""Files and watches."""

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
    status = os.lstat(params["path"])
    if is_link := stat.S_ISLNK(status.st_mode):
        status = os.stat(params["path"])
    return {
        "isDirectory": stat.S_ISDIR(status.st_mode),
        "isFile": stat.S_ISREG(status.st_mode),
        "isSymlink": is_link,
        "createdAtMs": 0,
        "modifiedAtMs": status.st_mtime_ns // 1_000_000,
        "sizeBytes": status.st_size,
    }
