"""Attachments of threads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads import ids
from appserver.threads.organization import attachments
from appserver.threads.organization.rules import page
from appserver.threads.organization.whereabouts import stored_ids, whereabouts
from appserver.threads.promptly import promptly

if TYPE_CHECKING:
    from appserver.protocol.organization import (
        ThreadAttachment,
        ThreadAttachmentAddParams,
        ThreadAttachmentAddResponse,
        ThreadAttachmentListParams,
        ThreadAttachmentListResponse,
        ThreadAttachmentOwnerListParams,
        ThreadAttachmentOwnerListResponse,
        ThreadAttachmentRemoveParams,
        ThreadAttachmentRemoveResponse,
    )


@method("thread/attachment/add", scope=THREAD)
async def add(ctx: Context, params: ThreadAttachmentAddParams) -> ThreadAttachmentAddResponse:
    """Attach a value to a thread, unless one with this type and key is there."""
    (thread_id,) = await stored_ids(ctx.app, [params["threadId"]])
    attachment, is_new = await attachments.add(ctx.app, thread_id, attachments.identity(params), params["payload"])
    if is_new:
        _announce(ctx, thread_id, attachment, "created")
    return {"outcome": "created" if is_new else "existing", "attachment": attachment}


@method("thread/attachment/remove", scope=THREAD)
async def remove(ctx: Context, params: ThreadAttachmentRemoveParams) -> ThreadAttachmentRemoveResponse:
    """Remove the attachment with this type and key, if there is one."""
    (thread_id,) = await stored_ids(ctx.app, [params["threadId"]])
    if removed := await attachments.remove(ctx.app, thread_id, attachments.identity(params)):
        _announce(ctx, thread_id, removed, "deleted")
    return {}


@method("thread/attachment/list", scope=THREAD)
async def list_attachments(ctx: Context, params: ThreadAttachmentListParams) -> ThreadAttachmentListResponse:
    """Page through a thread's attachments, oldest first."""
    thread_id = ids.checked(params["threadId"])
    attached = {each["id"]: each for each in await promptly(attachments.of, ctx.app, thread_id)}
    shown, cursor = page(((each["createdAt"], key) for key, each in attached.items()), params, thread_id)
    return {"data": [attached[each] for each in shown], "nextCursor": cursor}


@method("thread/attachmentOwner/list")
async def list_owners(ctx: Context, params: ThreadAttachmentOwnerListParams) -> ThreadAttachmentOwnerListResponse:
    """Page through the threads that have an attachment with this type and key."""
    owners = await promptly(attachments.owners, ctx.app, attachments.identity(params))
    places = await whereabouts(ctx.app, owners)
    wanted = [each for each, place in places.items() if params.get("archived") in (None, place.archived)]
    shown, cursor = page(((0, each) for each in wanted), params, "owners")
    return {"data": [{"threadId": each, "archived": places[each].archived} for each in shown], "nextCursor": cursor}


def _announce(ctx: Context, thread_id: str, attachment: ThreadAttachment, operation: str) -> None:
    change = {
        "threadId": thread_id,
        "attachmentType": attachment["attachmentType"],
        "identityKey": attachment["identityKey"],
        "attachmentId": attachment["id"],
        "operation": operation,
    }
    ctx.after(lambda: ctx.app.broadcast("thread/attachment/updated", change))
