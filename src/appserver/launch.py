"""Serving with any option of the command line."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator

from appserver import server
from appserver.protocol.errors import RpcError
from appserver.rpc.sockets.tokens import AuthOptions, token_check
from appserver.runtime.app import App


def launch(overrides: list[str], listen: str, auth: AuthOptions, script: str | None, trace: str | None) -> None:
    async def serve() -> None:
        async with with_script(overrides, script) as config:
            app = App(overrides=config)
            if trace:
                from appserver.rpc.trace.recorder import Recorder

                app.tap = Recorder(trace).tap
            try:
                check = token_check(auth)
                if listen == "stdio://":
                    serving = server.on_stdio(app)
                else:
                    from appserver.rpc.sockets.listener import Listener

                    serving = server.on_socket(Listener(app, listen, check))
            except ValueError as error:
                raise RpcError(str(error)) from None
            await serving

    server.run(serve())


@contextlib.asynccontextmanager
async def with_script(overrides: list[str], script: str | None) -> AsyncIterator[list[str]]:
    """Plays `script`, if there is one, and gives `overrides` with those that point at it."""
    if script is None:
        yield overrides
        return
    from appserver.testing.script import playing

    async with playing(script) as scripted:
        yield [*scripted, *overrides]
