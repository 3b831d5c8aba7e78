"""Signing in through the browser: OAuth with PKCE, and a listener on loopback for the redirect."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import secrets
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from appserver.account import issuer, policy
from appserver.account.credentials import Credentials
from appserver.config.store import ConfigStore
from appserver.protocol.errors import INTERNAL_ERROR, RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App

# The service redirects to no others.
_PORTS = (1455, 1457)
_PATH = "/auth/callback"
_SCOPE = "openid profile email offline_access api.connectors.read api.connectors.invoke"


class BrowserLogin:
    def __init__(self, app: App) -> None:
        self._app = app
        self._state, self._verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
        self._redirected: asyncio.Future[tuple[dict[str, str], asyncio.StreamWriter]]
        self._redirected = asyncio.get_running_loop().create_future()

    async def begin(self, client: str) -> str:
        """Starts to listen, and gives the address for the user to open."""
        workspaces = policy.allowed_workspaces(self._app.get(ConfigStore).load())
        self._redirect_uri = f"http://127.0.0.1:{await self._listen()}{_PATH}"
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._verifier.encode()).digest()).decode().rstrip("=")
        query = {
            "response_type": "code",
            "client_id": issuer.client_id(),
            "redirect_uri": self._redirect_uri,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "state": self._state,
            "scope": _SCOPE,
            "id_token_add_organizations": "true",
            "codex_cli_simplified_flow": "true",
            "originator": client,
        }
        if workspaces:
            query["allowed_workspace_id"] = ",".join(workspaces)
        return f"{issuer.issuer_url()}/oauth/authorize?{urlencode(query)}"

    async def finish(self) -> None:
        query, browser = await self._redirected
        with contextlib.closing(browser):
            try:
                if "code" not in query:
                    raise RpcError(f"Sign-in failed: {query.get('error_description') or query.get('error', 'no code')}")
                tokens = await issuer.exchange_code(self._app, query["code"], self._verifier, self._redirect_uri)
                await self._app.get(Credentials).save_tokens(tokens)
            except RpcError as error:
                _answer(browser, "400 Bad Request", error.message)
                raise
            _answer(browser, "200 OK", "You are signed in, and can close this page.")

    def close(self) -> None:
        self._server.close()

    async def _listen(self) -> int:
        for port in _PORTS:
            with contextlib.suppress(OSError):
                self._server = await asyncio.start_server(self._accept, "127.0.0.1", port)
                return port
        message = "failed to start login server: ports 1455 and 1457 are in use; sign in with a device code instead"
        raise RpcError(message, INTERNAL_ERROR)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._app.spawn(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            _, target, _ = (await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)).decode("latin-1").split(" ", 2)
            path, _, encoded = target.partition("?")
            query = dict(parse_qsl(encoded))
            if path != _PATH or self._redirected.done():
                _answer(writer, "404 Not Found", "Not found")
            # Any page can send the browser here. Only the sign-in service knows the state.
            elif not secrets.compare_digest(query.get("state", "").encode(), self._state.encode()):
                _answer(writer, "400 Bad Request", "State mismatch")
            else:
                self._redirected.set_result((query, writer))
                return
        writer.close()


def _answer(writer: asyncio.StreamWriter, status: str, text: str) -> None:
    body = text.encode()
    head = (
        f"HTTP/1.1 {status}\r\ncontent-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff\r\n"
        f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
    )
    if not writer.is_closing():
        writer.write(head.encode() + body)
