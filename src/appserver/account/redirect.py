"""Where an OAuth service sends the browser back to: a listener on loopback, for one attempt to sign in."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App


class Redirect:
    def __init__(self, app: App) -> None:
        self._app = app
        self._state, self.verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
        self.query: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
        self._server: asyncio.Server | None = None
        self._browser: asyncio.StreamWriter | None = None

    def proof(self) -> dict[str, str]:
        """The state and the PKCE challenge, for the address that the user opens."""
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        return {"code_challenge": challenge, "code_challenge_method": "S256", "state": self._state}

    async def listen(self, port: int, path: str) -> int:
        """Gives the port, which the system picks for 0. Raises OSError."""
        self._path = path
        self._server = await asyncio.start_server(self._connected, "127.0.0.1", port)
        return int(self._server.sockets[0].getsockname()[1])

    def take(self, url: str) -> bool:
        """Any page can send the browser here, and only the service knows the state. A wrong one changes nothing."""
        query = dict(parse_qsl(url.strip().partition("?")[2]))
        if self.query.done() or not secrets.compare_digest(query.get("state", "").encode(), self._state.encode()):
            return False
        self.query.set_result(query)
        return True

    @contextlib.contextmanager
    def answering(self) -> Iterator[None]:
        """Shows the browser how the block went."""
        try:
            yield
            _answer(self._browser, "200 OK", "You are signed in, and can close this page.")
        except RpcError as error:
            _answer(self._browser, "400 Bad Request", error.message)
            raise
        finally:
            if self._browser:
                self._browser.close()

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._app.spawn(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            _, target, _ = (await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)).decode("latin-1").split(" ", 2)
            if urlsplit(target).path != self._path or self.query.done():
                _answer(writer, "404 Not Found", "Not found")
            elif self.take(target):
                self._browser = writer
                return
            else:
                _answer(writer, "400 Bad Request", "State mismatch")
        writer.close()


def _answer(writer: asyncio.StreamWriter | None, status: str, text: str) -> None:
    body = text.encode()
    head = (
        f"HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff\r\n"
        f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
    )
    if writer and not writer.is_closing():
        writer.write(head.encode() + body)
