"""Signing in through the browser: OAuth with PKCE, and a listener on loopback for the redirect."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from appserver.account import issuer, policy
from appserver.account.credentials import Credentials
from appserver.account.redirect import Redirect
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
        self._redirect = Redirect(app)

    async def begin(self, client: str) -> str:
        """Starts to listen, and gives the address for the user to open."""
        workspaces = policy.allowed_workspaces(self._app.get(ConfigStore).load())
        self._redirect_uri = f"http://127.0.0.1:{await self._listen()}{_PATH}"
        query = {
            "response_type": "code",
            "client_id": issuer.client_id(),
            "redirect_uri": self._redirect_uri,
            **self._redirect.proof(),
            "scope": _SCOPE,
            "id_token_add_organizations": "true",
            "codex_cli_simplified_flow": "true",
            "originator": client,
        }
        if workspaces:
            query["allowed_workspace_id"] = ",".join(workspaces)
        return f"{issuer.issuer_url()}/oauth/authorize?{urlencode(query)}"

    async def finish(self) -> None:
        query = await self._redirect.query
        with self._redirect.answering():
            if "code" not in query:
                raise RpcError(f"Sign-in failed: {query.get('error_description') or query.get('error', 'no code')}")
            tokens = await issuer.exchange_code(self._app, query["code"], self._redirect.verifier, self._redirect_uri)
            await self._app.get(Credentials).save_tokens(tokens)

    def close(self) -> None:
        self._redirect.close()

    async def _listen(self) -> int:
        for port in _PORTS:
            with contextlib.suppress(OSError):
                return await self._redirect.listen(port, _PATH)
        message = "failed to start login server: ports 1455 and 1457 are in use; sign in with a device code instead"
        raise RpcError(message, INTERNAL_ERROR)
