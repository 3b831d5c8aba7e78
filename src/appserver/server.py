"""Runs the server, from its first byte to its last child."""

from __future__ import annotations

import asyncio
import gc
import signal
import sys
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

import uvloop

from appserver.rpc.stdio import Stdio
from appserver.runtime.app import App

if TYPE_CHECKING:
    from appserver.rpc.sockets.listener import Listener


def run(serving: Coroutine[Any, Any, None]) -> None:
    loop = uvloop.new_event_loop()
    gc.freeze()
    # Requests make many short-lived containers and few cycles.
    gc.set_threshold(20_000, 10, 10)
    gc.enable()
    # A request takes the interpreter back from a worker thread several times, each costing up to this.
    sys.setswitchinterval(0.0005)
    loop.run_until_complete(serving)


def serve_stdio(overrides: list[str]) -> None:
    run(on_stdio(App(overrides=overrides)))


async def on_stdio(app: App) -> None:
    stop = _stop_on_signals()
    stdio = Stdio(app, stop)
    await stop.wait()
    stdio.stop_reading()
    await stdio.connection.finish_requests()
    # Threads close first, so that the client hears how its turns ended.
    await app.aclose()
    await stdio.connection.aclose()
    await stdio.aclose()


async def on_socket(listener: Listener) -> None:
    stop = _stop_on_signals()
    print(f"appserver\n  listening on: {await listener.start()}", file=sys.stderr, flush=True)
    await stop.wait()
    await listener.finish_requests()
    await listener.app.aclose()
    await listener.aclose()


def _stop_on_signals() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
