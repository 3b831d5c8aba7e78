"""Hands a plan that the user approved to a fresh thread."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from appserver.agent.compaction.size import estimate
from appserver.agent.context import tagged
from appserver.agent.transcript import unasked_output
from appserver.protocol.errors import INVALID_PARAMS, RpcError
from appserver.providers.conversation import message
from appserver.providers.provider import Provider
from appserver.runtime.files import open_regular
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.threads.live import LiveThread


async def prepare(thread: LiveThread, markdown: str, attachment: str | None) -> str:
    """The prompt for the thread's first turn. It names the attachment, or else the plan goes into the context."""
    if not markdown.strip():
        raise RpcError("The approved plan is empty.")
    if attachment and not os.path.isabs(attachment):
        raise RpcError("`attachmentPath` must be absolute on the app server", INVALID_PARAMS)
    if attachment and thread.settings.has_environment and await asyncio.to_thread(_holds, attachment, markdown):
        return f"Carry out the approved plan in {attachment}."
    window = Provider(thread.app, thread.config(), thread.settings.provider).context_window(thread.settings.model)
    if estimate(markdown) > window // 2:
        raise RpcError("The plan is too large to send as context, and no attachment holds it.")
    # Some providers want a conversation to begin with the user.
    preface = message("user", tagged("approved_plan", "The user approved the plan that follows."))
    for item in (preface, unasked_output("proposed_plan", markdown)):
        thread.commit(records.ContextAdded(None, item))
    return "Carry out the approved plan."


def _holds(path: str, markdown: str) -> bool:
    """A copy that has changed is not what the user approved."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, encoding="utf-8-sig", opener=open_regular) as file:
            return file.read(2 * len(markdown) + 64).split() == markdown.split()
    except (OSError, ValueError):
        return False
