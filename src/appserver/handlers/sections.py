"""Sections of the thread list."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD, exclusive, shared_read
from appserver.threads import ids
from appserver.threads.labels import section_definitions, section_view
from appserver.threads.organization import sections
from appserver.threads.organization.rules import page
from appserver.threads.promptly import promptly
from appserver.threads.summary import is_ephemeral

if TYPE_CHECKING:
    from appserver.protocol.organization import (
        ThreadSectionCreateParams,
        ThreadSectionCreateResponse,
        ThreadSectionDeleteParams,
        ThreadSectionDeleteResponse,
        ThreadSectionListParams,
        ThreadSectionListResponse,
        ThreadSectionMoveParams,
        ThreadSectionMoveResponse,
        ThreadSectionUpdateParams,
        ThreadSectionUpdateResponse,
    )


@method("threadSection/list", scope=shared_read("sections"))
async def list_sections(ctx: Context, params: ThreadSectionListParams) -> ThreadSectionListResponse:
    """Page through the sections, oldest first."""
    every = await promptly(section_definitions, ctx.app)
    shown, cursor = page(((0, each) for each in every), params, "sections")
    return {"data": [section_view(each, every[each]) for each in shown], "nextCursor": cursor}


@method("threadSection/create", scope=exclusive("sections"))
async def create(ctx: Context, params: ThreadSectionCreateParams) -> ThreadSectionCreateResponse:
    """Make a section."""
    return {"section": await sections.define(ctx.app, None, params)}


@method("threadSection/update", scope=exclusive("sections"))
async def update(ctx: Context, params: ThreadSectionUpdateParams) -> ThreadSectionUpdateResponse:
    """Rename a section, or change how it looks."""
    return {"section": await sections.define(ctx.app, params["sectionId"], params)}


@method("threadSection/delete", scope=exclusive("sections"))
async def delete(ctx: Context, params: ThreadSectionDeleteParams) -> ThreadSectionDeleteResponse:
    """Delete a section. Its threads stay."""
    await sections.delete(ctx.app, params["sectionId"])
    return {}


@method("thread/section/move", scope=THREAD)
async def move(ctx: Context, params: ThreadSectionMoveParams) -> ThreadSectionMoveResponse:
    """Put a thread in a section, before another or last; or take it out."""
    thread_id = ids.checked(params["threadId"])
    if await is_ephemeral(ctx.app, thread_id, "thread not found: {}"):
        raise RpcError(f"ephemeral thread does not support section moves: {thread_id}")
    await sections.move(ctx.app, thread_id, params["sectionId"], params.get("beforeThreadId"))
    moved = {"threadId": thread_id, "sectionId": params["sectionId"]}
    ctx.after(lambda: ctx.app.broadcast("thread/section/changed", moved))
    return {}
