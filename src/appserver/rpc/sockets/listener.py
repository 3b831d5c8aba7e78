"""Accepts clients at one address."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import socket
import stat
import sys
from typing import TYPE_CHECKING

from appserver.rpc.sockets.address import TcpAddress, parse_address
from appserver.rpc.sockets.websocket import WebSocket
from appserver.runtime.files import locked, make_private_dirs
from appserver.runtime.owner import Owner

if TYPE_CHECKING:
    from appserver.rpc.sockets.tokens import TokenCheck
    from appserver.runtime.app import App

_BACKLOG = 1024


class Listener(Owner):
    def __init__(self, app: App, url: str, check_token: TokenCheck | None) -> None:
        """Raises ValueError for an address that is malformed, or unsafe without a token."""
        super().__init__()
        self.app, self.check_token = app, check_token
        self.clients: set[WebSocket] = set()
        self._address = address = parse_address(url, app.home)
        if not check_token and (sys.platform != "linux" or (type(address) is TcpAddress and not address.is_loopback)):
            kind = "non-loopback websocket" if sys.platform == "linux" else "websocket"
            raise ValueError(
                f"refusing to start {kind} listener {address} without auth; "
                "configure `--ws-auth capability-token` or `--ws-auth signed-bearer-token`"
            )

    async def start(self) -> str:
        """Gives the URL, with the port that the system chose if it was 0."""
        loop, address = asyncio.get_running_loop(), self._address
        if isinstance(address, str):
            bound = _bind_unix(address, f"{self.app.home}/app-server-control/app-server-startup.lock")
            self._server = await loop.create_unix_server(lambda: WebSocket(self), sock=bound, backlog=_BACKLOG)
            return f"unix://{address}"
        self._server = await loop.create_server(lambda: WebSocket(self), *address, backlog=_BACKLOG)
        return f"ws://{address._replace(port=self._server.sockets[0].getsockname()[1])}"

    async def finish_requests(self) -> None:
        """Takes no more clients, and waits for the requests of those that are here."""
        if isinstance(self._address, str):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._address)
        self._server.close()
        for client in tuple(self.clients):
            client.stop_reading()
        await asyncio.gather(*(client.connection.finish_requests() for client in self.clients if client.connection))

    async def aclose(self) -> None:
        for client in tuple(self.clients):
            client.say_goodbye()
        await asyncio.gather(*(client.lost.wait() for client in self.clients))
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await super().aclose()


def _bind_unix(path: str, lock: str) -> socket.socket:
    make_private_dirs(os.path.dirname(path))
    with locked(lock):
        if os.path.lexists(path):
            if not stat.S_ISSOCK(os.lstat(path).st_mode):
                raise OSError(f"app-server control socket path exists and is not a socket: {path}")
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(path) != errno.ECONNREFUSED:
                    raise OSError(f"app-server control socket is already in use at {path}")
            os.unlink(path)
        bound = socket.socket(socket.AF_UNIX)
        bound.bind(path)
        os.chmod(path, 0o600)
        bound.listen(_BACKLOG)
    return bound
