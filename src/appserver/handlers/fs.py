"""Files. As in Codex, `..` and a trailing slash are resolved as text, before any link is followed."""

from __future__ import annotations

import asyncio
import os
from os.path import normpath
from typing import TYPE_CHECKING, cast

from appserver.rpc.methods import Context, method
from appserver.runtime.wire import WrittenResponse
from appserver.workspace import files

if TYPE_CHECKING:
    from appserver.protocol.fs import (
        FsCopyParams,
        FsCopyResponse,
        FsCreateDirectoryParams,
        FsCreateDirectoryResponse,
        FsReadDirectoryParams,
        FsReadDirectoryResponse,
        FsReadFileParams,
        FsReadFileResponse,
        FsRemoveParams,
        FsRemoveResponse,
        FsWriteFileParams,
        FsWriteFileResponse,
    )

# Up to these sizes, reading costs less than a hop to a thread.
_SMALL_FILE_BYTES = 1 << 18
_SMALL_FOLDER_BYTES = 1 << 12


@method("fs/readFile")
async def read_file(ctx: Context, params: FsReadFileParams) -> FsReadFileResponse:
    """Read a whole file, as base64."""
    path, response = normpath(params["path"]), WrittenResponse(ctx.request_id)
    response.write(b'{"dataBase64":"')
    if 0 < files.regular_size(path) <= _SMALL_FILE_BYTES:
        files.read_base64(path, response)
    else:
        await asyncio.to_thread(files.read_base64, path, response)
    response.write(b'"}')
    return cast("FsReadFileResponse", response)


@method("fs/writeFile")
async def write_file(ctx: Context, params: FsWriteFileParams) -> FsWriteFileResponse:
    """Replace a file's content, all or nothing."""
    await asyncio.to_thread(files.write_base64, normpath(params["path"]), params["dataBase64"])
    return {}


@method("fs/createDirectory")
def create_directory(ctx: Context, params: FsCreateDirectoryParams) -> FsCreateDirectoryResponse:
    """Make a folder, by default with those above it."""
    if params.get("recursive") is False:
        os.mkdir(normpath(params["path"]))
    else:
        os.makedirs(normpath(params["path"]), exist_ok=True)
    return {}


@method("fs/readDirectory")
async def read_directory(ctx: Context, params: FsReadDirectoryParams) -> FsReadDirectoryResponse:
    """List what is directly inside a folder."""
    path = normpath(params["path"])
    if 0 < os.stat(path).st_size <= _SMALL_FOLDER_BYTES:
        return {"entries": files.list_folder(path)}
    return {"entries": await asyncio.to_thread(files.list_folder, path)}


@method("fs/remove")
async def remove(ctx: Context, params: FsRemoveParams) -> FsRemoveResponse:
    """Remove a file, a link or a folder. Links are never followed."""
    recursive, force = params.get("recursive") is not False, params.get("force") is not False
    await asyncio.to_thread(files.remove, normpath(params["path"]), recursive=recursive, force=force)
    return {}


@method("fs/copy")
async def copy(ctx: Context, params: FsCopyParams) -> FsCopyResponse:
    """Copy a file, a link or a folder."""
    source, destination = normpath(params["sourcePath"]), normpath(params["destinationPath"])
    await asyncio.to_thread(files.copy, source, destination, recursive=params.get("recursive", False))
    return {}
