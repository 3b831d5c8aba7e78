"""Reads a file that the model names, with the server's rights and within the sandbox's limits."""

from __future__ import annotations

import asyncio
import errno
import os
from typing import TYPE_CHECKING

from appserver.agent.tools.allowed import access_of
from appserver.workspace.patch import disk
from appserver.workspace.patch.syntax import PatchError
from appserver.workspace.sandbox.access import credential_files, visibility

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


async def read_visible(turn: TurnRun, path: str, limit: int) -> bytes:
    """Raises OSError or ValueError. Credentials stay hidden without a sandbox too."""
    access = await access_of(turn) or visibility(set(credential_files(turn.app.home)), set())
    if access.mode_in_any_case(real := os.path.realpath(path)) == "deny":
        raise ValueError(f"the sandbox denies reading {path}")
    try:
        file = await asyncio.to_thread(disk.read, real, limit)
    except PatchError as error:
        raise ValueError(str(error)) from None
    if not file or file.is_link:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return file.data
