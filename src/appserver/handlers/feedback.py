"""Reports of problems. None leaves this machine unless the user has said where to."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from appserver.config.store import ConfigStore
from appserver.diagnosis.feedback import prepare, save_archive
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.rpc.methods import Context, method
from appserver.runtime.app import user_agent
from appserver.runtime.http import Http, HttpError

if TYPE_CHECKING:
    from appserver.protocol.diagnostics import (
        FeedbackSaveParams,
        FeedbackSaveResponse,
        FeedbackUploadParams,
        FeedbackUploadResponse,
    )


@method("feedback/save")
async def save(ctx: Context, params: FeedbackSaveParams) -> FeedbackSaveResponse:
    """Write a report to a new ZIP file, with the secrets taken out."""
    path = params["savePath"]
    if not os.path.isabs(path) or "\0" in path:
        raise RpcError("feedback savePath must be an absolute host path")
    report = await prepare(ctx.app, ctx.peer.name, params)
    try:
        await asyncio.to_thread(lambda: save_archive(path, report.pack()))
    except FileExistsError:
        raise RpcError("failed to save feedback: feedback save path already exists", INTERNAL_ERROR) from None
    return {"savedPath": path, "threadId": report.thread_id, "promptHash": report.prompt_hash}


@method("feedback/upload")
async def upload(ctx: Context, params: FeedbackUploadParams) -> FeedbackUploadResponse:
    """Send a report to the address in `feedback.upload_url`."""
    config = ctx.app.get(ConfigStore).load()
    if not config.get("feedback", "enabled", default=True):
        raise RpcError("sending feedback is disabled by configuration")
    if not (url := config.get("feedback", "upload_url")):
        raise RpcError("nothing was sent: set `feedback.upload_url` in config.toml, or use feedback/save")
    report = await prepare(ctx.app, ctx.peer.name, params)
    archive = await asyncio.to_thread(report.pack)
    headers = {"content-type": "application/zip", "user-agent": user_agent(ctx.peer.name)}
    try:
        if not (reply := await ctx.app.get(Http).fetch("POST", url, headers, archive)).ok:
            raise HttpError(f"status {reply.status}")
    except HttpError as error:
        raise RpcError(f"failed to upload feedback: {error}", INTERNAL_ERROR) from None
    return {"threadId": report.thread_id, "promptHash": report.prompt_hash}
