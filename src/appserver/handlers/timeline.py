"""The timeline of a thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.threads.organization.timeline import timeline_page
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.history import ThreadTimelineListParams, ThreadTimelineListResponse


@method("thread/timeline/list", experimental=True)
async def list_timeline(ctx: Context, params: ThreadTimelineListParams) -> ThreadTimelineListResponse:
    """Page back through a thread's turns, items and realtime items, in the order that they happened."""
    return await ctx.app.get(Threads).read(params["threadId"], lambda stored: timeline_page(stored, params))
