"""A new thread that works on behalf of a loaded one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.agent.transcript import is_from_model, paired
from appserver.runtime.clock import new_id, now_ms
from appserver.threads import records
from appserver.threads.registry import Threads
from appserver.threads.settings import Origin

if TYPE_CHECKING:
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

_INHERITED = ("originator", "dynamic_tools", "selected_roots", "selected_servers", "account_id", "user_id")


def offshoot(parent: LiveThread, settings: Settings, *, with_context: bool, **origin: Any) -> LiveThread:
    """`origin` holds fields of `Origin`."""
    thread_id = new_id()
    inherited = {name: getattr(parent.origin, name) for name in _INHERITED}
    blank = Origin(thread_id, thread_id, now_ms(), **inherited)
    thread = parent.app.get(Threads).create(blank._replace(**origin), settings, ephemeral=not parent.rollout)
    share_clients(parent, thread)
    if with_context:
        context = list(parent.history.context)
        # The parent is still acting on its latest response.
        while parent.active_turn_id and context and is_from_model(context[-1]):
            context.pop()
        for item in paired(context):
            thread.commit(records.ContextAdded(None, item))
    return thread


def share_clients(parent: LiveThread, thread: LiveThread) -> None:
    thread.config_overrides, thread.raw_events = parent.config_overrides, parent.raw_events
    thread.has_mcp = parent.has_mcp
    for peer in parent.subscribers - thread.subscribers:
        thread.subscribe(peer)
