"""The OAuth login to an MCP server: registration, PKCE, and the callback on loopback."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

import httpx2
from mcp.client.auth import OAuthFlowError, utils
from mcp.shared.auth import OAuthClientMetadata

from appserver.account.redirect import Redirect
from appserver.extensions.mcp.callback import callback_url
from appserver.extensions.mcp.credentials import TokenStore
from appserver.extensions.mcp.oauth import discover, new_client, obtain
from appserver.extensions.mcp.spec import Json, McpError, ServerSpec
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

DEFAULT_TIMEOUT_SECONDS = 300
_FAILURES = (httpx2.HTTPError, httpx2.InvalidURL, OAuthFlowError, OSError, ValueError, OverflowError)


class Login:
    """One attempt. `begin` it, send the user to `url`, then `finish` it."""

    def __init__(self, app: App, config: Config, spec: ServerSpec) -> None:
        if not spec.url:
            raise RpcError(spec.problem or "OAuth login is only supported for streamable HTTP servers.")
        self._app, self._config, self._spec = app, config, spec
        self._settings: Json = spec.table.get("oauth", {})
        self.redirect = Redirect(app)

    async def begin(self, scopes: list[str] | None, registration: str | None) -> None:
        try:
            async with await new_client() as client:
                if not (authority := await discover(client, self._spec)):
                    raise McpError("it does not offer OAuth")
                self._authority = authority
                self._redirect_uri = await self._listen()
                wanted = self._spec.table.get("scopes", authority.scopes) if scopes is None else scopes
                self._client = await self._register(client, wanted, registration) | {"scopes": wanted}
        except (*_FAILURES, McpError) as error:
            self.redirect.close()
            raise McpError(f"failed to login to MCP server '{self._spec.name}': {error}") from None
        query = {
            "response_type": "code",
            "client_id": self._client["client_id"],
            "redirect_uri": self._redirect_uri,
            **self.redirect.proof(),
            "resource": authority.resource,
        } | ({"scope": " ".join(wanted)} if wanted else {})
        endpoint = str(authority.metadata.authorization_endpoint)
        self.url = f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def finish(self, timeout: float | None = None) -> None:
        try:
            answer = await asyncio.wait_for(
                self.redirect.query, DEFAULT_TIMEOUT_SECONDS if timeout is None else max(timeout, 1)
            )
        except TimeoutError:
            raise McpError("timed out waiting for OAuth callback") from None
        finally:
            self.redirect.close()
        with self.redirect.answering():
            try:
                await self._redeem(answer)
            except _FAILURES as error:
                raise McpError(f"OAuth login failed: {error}") from None

    async def _redeem(self, answer: dict[str, str]) -> None:
        utils.validate_authorization_response_iss(answer.get("iss"), self._authority.metadata)
        if "code" not in answer:
            reasons = filter(None, (answer.get("error"), answer.get("error_description")))
            raise McpError(f"the OAuth provider refused: {': '.join(reasons)}")
        grant = {"grant_type": "authorization_code", "code": answer["code"], "redirect_uri": self._redirect_uri}
        grant["code_verifier"] = self.redirect.verifier
        async with await new_client() as client:
            entry = await obtain(client, self._spec, self._authority, self._client, grant)
        await self._app.get(TokenStore).put(self._spec, entry)

    async def _listen(self) -> str:
        """The redirect URI. One that is not on loopback must be forwarded to the configured port."""
        registered = bool(self._settings.get("client_id"))
        url = urlsplit(callback_url(self._config, self._spec, self._authority, registered=registered))
        local = url.hostname in ("127.0.0.1", "localhost")
        port = self._settings.get("callback_port") or self._config.get("mcp_oauth_callback_port")
        port = await self.redirect.listen(port or (local and url.port) or 0, url.path or "/")
        return (url._replace(netloc=f"{url.hostname}:{port}") if local and not url.port else url).geturl()

    async def _register(self, client: httpx2.AsyncClient, scopes: list[str], registration: str | None) -> Json:
        if client_id := self._settings.get("client_id"):
            return {"client_id": client_id}
        metadata = self._authority.metadata
        if registration == "cimd" or not metadata.registration_endpoint:
            raise McpError("it needs `oauth.client_id`: a registered id, or the URL of a client metadata document")
        wanted = {
            "client_name": "appserver",
            "redirect_uris": [self._redirect_uri],
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"],
            "scope": " ".join(scopes) or None,
        }
        request = utils.create_client_registration_request(metadata, OAuthClientMetadata.model_validate(wanted), "")
        registered = await utils.handle_registration_response(await client.send(request))
        kept = {"client_id", "client_secret", "token_endpoint_auth_method"}
        return registered.model_dump(include=kept, exclude_none=True)
