"""Runs the server, from its first byte to its last child."""

from __future__ import annotations

import asyncio
import gc
import signal

import uvloop

from appserver.rpc.stdio import Stdio
from appserver.runtime.app import App


def serve_stdio(overrides: list[str]) -> None:
    loop = uvloop.new_event_loop()
    gc.freeze()
    # Requests make many short-lived containers and few cycles.
    gc.set_threshold(20_000, 10, 10)
    gc.enable()
    loop.run_until_complete(_serve_stdio(App(overrides=overrides)))


async def _serve_stdio(app: App) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    stdio = Stdio(app, stop)
    await stop.wait()
    stdio.stop_reading()
    await stdio.connection.finish_requests()
    # Threads close first, so that the client hears how its turns ended.
    await app.aclose()
    await stdio.connection.aclose()
    await stdio.aclose()
