"""The OAuth login to an MCP server: registration, PKCE, and the callback on loopback."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import secrets
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urldefrag, urlencode, urlsplit

import httpx2
from mcp.client.auth import OAuthFlowError, PKCEParameters, utils
from mcp.shared.auth import OAuthClientMetadata

from appserver.extensions.mcp.credentials import TokenStore
from appserver.extensions.mcp.oauth import discover, new_client, obtain
from appserver.extensions.mcp.spec import Json, McpError, ServerSpec
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

DEFAULT_TIMEOUT_SECONDS = 300
_FAILURES = (httpx2.HTTPError, httpx2.InvalidURL, OAuthFlowError, OSError, ValueError)


def default_callback(url: str) -> str:
    """The same as Codex's, so that a client that was registered for one works for both."""
    digest = hashlib.sha256(urldefrag(url if urlsplit(url).path else f"{url}/").url.encode()).digest()
    return f"http://127.0.0.1/callback/{base64.urlsafe_b64encode(digest[:9]).decode()}"


class Login:
    """One attempt. `begin` it, send the user to `url`, then `finish` it."""

    def __init__(self, app: App, config: Config, spec: ServerSpec) -> None:
        if not spec.url:
            raise RpcError("OAuth login is only supported for streamable HTTP servers.")
        self._app, self._config, self._spec = app, config, spec
        self._settings: Json = spec.table.get("oauth", {})
        self._state, self._pkce = secrets.token_urlsafe(32), PKCEParameters.generate()
        self._callback: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()
        self._listener: asyncio.Server | None = None

    async def begin(self, scopes: list[str] | None, registration: str | None) -> None:
        try:
            async with await new_client() as client:
                if not (authority := await discover(client, self._spec)):
                    raise McpError("it does not offer OAuth")
                self._authority = authority
                self._redirect = await self._listen()
                wanted = self._spec.table.get("scopes", authority.scopes) if scopes is None else scopes
                self._client = await self._register(client, wanted, registration) | {"scopes": wanted}
        except (*_FAILURES, McpError) as error:
            self._stop_listening()
            raise McpError(f"failed to login to MCP server '{self._spec.name}': {error}") from None
        query = {
            "response_type": "code",
            "client_id": self._client["client_id"],
            "redirect_uri": self._redirect,
            "state": self._state,
            "code_challenge": self._pkce.code_challenge,
            "code_challenge_method": "S256",
            "resource": authority.resource,
        } | ({"scope": " ".join(wanted)} if wanted else {})
        endpoint = str(authority.metadata.authorization_endpoint)
        self.url = f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def finish(self, timeout: float | None = None) -> None:
        try:
            answer = await asyncio.wait_for(
                self._callback, DEFAULT_TIMEOUT_SECONDS if timeout is None else max(timeout, 1)
            )
        except TimeoutError:
            raise McpError("timed out waiting for OAuth callback") from None
        finally:
            self._stop_listening()
        try:
            utils.validate_authorization_response_iss(answer.get("iss"), self._authority.metadata)
            if "code" not in answer:
                reasons = filter(None, (answer.get("error"), answer.get("error_description")))
                raise McpError(f"the OAuth provider refused: {': '.join(reasons)}")
            grant = {"grant_type": "authorization_code", "code": answer["code"], "redirect_uri": self._redirect}
            grant["code_verifier"] = self._pkce.code_verifier
            async with await new_client() as client:
                entry = await obtain(client, self._spec, self._authority, self._client, grant)
            await self._app.get(TokenStore).put(self._spec, entry)
        except _FAILURES as error:
            raise McpError(f"OAuth login failed: {error}") from None

    def accept(self, callback_url: str) -> bool:
        """Takes the URL that the browser was sent to. One with the wrong state changes nothing."""
        query = dict(parse_qsl(callback_url.strip().partition("?")[2]))
        if self._callback.done() or not secrets.compare_digest(query.get("state", "").encode(), self._state.encode()):
            return False
        self._callback.set_result(query)
        return True

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()

    async def _listen(self) -> str:
        """The redirect URI. One that is not on loopback must be forwarded to the configured port."""
        given = self._settings.get("callback_url") or self._config.get("mcp_oauth_callback_url")
        url = urlsplit(given or default_callback(self._spec.url))
        local = url.hostname in ("127.0.0.1", "localhost")
        port = self._settings.get("callback_port") or self._config.get("mcp_oauth_callback_port")
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", port or (local and url.port) or 0)
        if local and not url.port:
            url = url._replace(netloc=f"{url.hostname}:{self._listener.sockets[0].getsockname()[1]}")
        return url.geturl()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        broken = (OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*broken):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 30)
            accepted = self.accept(head.decode("latin-1").split(" ")[1])
            status = "200 OK" if accepted else "400 Bad Request"
            text = "You can close this window." if accepted else "This is not the login that is under way."
            writer.write(f"HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n{text}".encode())

    async def _register(self, client: httpx2.AsyncClient, scopes: list[str], registration: str | None) -> Json:
        if client_id := self._settings.get("client_id"):
            return {"client_id": client_id}
        metadata = self._authority.metadata
        if registration == "cimd" or not metadata.registration_endpoint:
            raise McpError("it needs `oauth.client_id`: a registered id, or the URL of a client metadata document")
        wanted = {
            "client_name": "appserver",
            "redirect_uris": [self._redirect],
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"],
            "scope": " ".join(scopes) or None,
        }
        request = utils.create_client_registration_request(metadata, OAuthClientMetadata.model_validate(wanted), "")
        registered = await utils.handle_registration_response(await client.send(request))
        kept = {"client_id", "client_secret", "token_endpoint_auth_method"}
        return registered.model_dump(include=kept, exclude_none=True)
