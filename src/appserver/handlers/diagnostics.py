"""What this server holds right now."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from typing import TYPE_CHECKING

from appserver.rpc.methods import Context, method
from appserver.scopes.scheduler import Scheduler
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.diagnostics import ServerDiagnosticsParams, ServerDiagnosticsResponse


@method("server/diagnostics", experimental=True)
def diagnostics(ctx: Context, params: ServerDiagnosticsParams) -> ServerDiagnosticsResponse:
    """Report the server's memory, and counts of its requests, threads, tasks and descriptors."""
    app, resident = ctx.app, None
    with contextlib.suppress(FileNotFoundError), open("/proc/self/statm", "rb", buffering=0) as file:
        resident = int(file.read(200).split()[1]) * os.sysconf("SC_PAGE_SIZE")
    queued = app.get(Scheduler).waiting()
    gauges = {
        "app.connections": len(app.peers),
        "app.requests.in_flight": 1 + sum(peer.open_requests() for peer in app.peers) - queued,
        "app.requests.queued": queued,
        "app.scopes.held": len(app.get(Scheduler)),
        "core.threads.live": len(app.get(Threads).loaded),
        "runtime.descriptors": len(os.listdir("/dev/fd")),
        "runtime.os_threads": threading.active_count(),
        "runtime.tasks": len(asyncio.all_tasks()),
    }
    return {
        "process": {"id": os.getpid(), "residentMemoryBytes": resident, "physicalFootprintBytes": None},
        "gauges": [{"name": name, "value": value} for name, value in gauges.items()],
    }
