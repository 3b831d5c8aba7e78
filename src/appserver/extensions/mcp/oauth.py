"""Finds a server's OAuth authority, and gets tokens from it."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import os
from collections.abc import AsyncIterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlsplit

import httpx2
from mcp.client.auth import utils
from mcp.shared.auth import OAuthMetadata, OAuthToken, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url

from appserver.extensions.mcp.credentials import TokenStore, store_key
from appserver.extensions.mcp.spec import Json, McpError, ServerSpec
from appserver.runtime.app import user_agent
from appserver.runtime.clock import now_ms
from appserver.runtime.files import locked
from appserver.runtime.http import MAX_BODY_BYTES
from appserver.runtime.trust import with_added_certificates

if TYPE_CHECKING:
    import ssl

    from appserver.runtime.app import App

_EXPIRY_MARGIN_MS = 30_000
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class GrantRefused(McpError):
    """The authority will not honour this code or refresh token."""


class Authority(NamedTuple):
    metadata: OAuthMetadata
    resource: str
    scopes: list[str]


@cache
def _trust() -> ssl.SSLContext:
    return with_added_certificates(httpx2.create_ssl_context())


async def new_client(headers: dict[str, str] | None = None, auth: httpx2.Auth | None = None) -> httpx2.AsyncClient:
    """The SDK takes no other kind of client. Building one reads certificates and imports modules."""
    all_headers = {"user-agent": user_agent("appserver"), **(headers or {})}
    return await asyncio.to_thread(
        lambda: httpx2.AsyncClient(
            headers=all_headers, auth=auth, verify=_trust(), timeout=30, event_hooks={"response": [_limit_body]}
        )
    )


async def _limit_body(response: httpx2.Response) -> None:
    """The SDK limits an event, but not a body that it reads whole, whatever type that claims to have."""
    unlimited, read_whole = response.aiter_bytes, response.aread

    async def limited(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in unlimited(chunk_size):
            if (size := size + len(chunk)) > MAX_BODY_BYTES:
                raise McpError(f"the response is larger than {MAX_BODY_BYTES >> 20} MiB")
            yield chunk

    async def read() -> bytes:
        response.aiter_bytes = limited  # type: ignore[method-assign, assignment]
        return await read_whole()

    response.aread = read  # type: ignore[method-assign]


async def discover(client: httpx2.AsyncClient, spec: ServerSpec) -> Authority | None:
    """None when the server does not offer OAuth."""
    server = urlsplit(spec.url)

    async def get(url: str) -> httpx2.Response:
        request = utils.create_oauth_metadata_request(url)
        # The configured headers may be secrets, and are meant for the server alone.
        if own := urlsplit(url)[:2] == server[:2]:
            request.headers.update(spec.headers())
        return await client.send(request, follow_redirects=not (own and spec.headers()))

    async with client.stream("GET", spec.url, headers=spec.headers()) as challenge:
        hint = utils.extract_resource_metadata_from_www_auth(challenge)
        asked = utils.extract_scope_from_www_auth(challenge)
    protected: ProtectedResourceMetadata | None = None
    for url in utils.build_protected_resource_metadata_discovery_urls(hint, spec.url):
        if protected := await utils.handle_protected_resource_response(await get(url)):
            break
    resource, issuer = resource_url_from_server_url(spec.url), None
    if protected:
        if not check_resource_allowed(resource, str(protected.resource)):
            raise McpError(f"the OAuth metadata is for {protected.resource}, not for this server")
        resource, issuer = str(protected.resource), str(protected.authorization_servers[0])
    for url in utils.build_oauth_authorization_server_metadata_discovery_urls(issuer, spec.url):
        _, metadata = await utils.handle_auth_metadata_response(await get(url))
        if metadata:
            if issuer and not utils.issuers_match(str(metadata.issuer), issuer):
                raise McpError(f"the OAuth metadata of {issuer} names another issuer, {metadata.issuer}")
            for endpoint in (metadata.authorization_endpoint, metadata.token_endpoint):
                if endpoint.scheme != "https" and server.scheme == "https" and endpoint.host not in _LOOPBACK:
                    raise McpError(f"the OAuth endpoint {endpoint} does not use https")
            scopes = utils.get_client_metadata_scopes(asked, protected, metadata, ["refresh_token"]) or ""
            return Authority(metadata, spec.table.get("oauth_resource", resource), scopes.split())
    return None


async def obtain(client: httpx2.AsyncClient, spec: ServerSpec, authority: Authority, known: Json, grant: Json) -> Json:
    """Exchanges a grant for tokens, and gives the store's entry `known` with them filled in."""
    form = {**grant, "client_id": known["client_id"], "resource": authority.resource}
    headers = {"accept": "application/json"}
    if secret := known.get("client_secret") or spec.table.get("oauth", {}).get("client_secret"):
        methods = authority.metadata.token_endpoint_auth_methods_supported or ["client_secret_basic"]
        method = known.get("token_endpoint_auth_method") or spec.table.get("oauth", {}).get(
            "token_endpoint_auth_method"
        )
        if "client_secret_basic" in ([method] if method else methods):
            pair = f"{quote(known['client_id'], safe='')}:{quote(secret, safe='')}"
            headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        else:
            form["client_secret"] = secret
    response = await client.post(str(authority.metadata.token_endpoint), data=form, headers=headers)
    if not response.is_success:
        kind = GrantRefused if response.status_code in (400, 401) else McpError
        raise kind(f"the token endpoint answered {response.status_code}: {response.text[:300]}")
    try:
        token = OAuthToken.model_validate_json(response.content)
    except ValueError:
        raise GrantRefused("the token endpoint's answer holds no bearer token") from None
    return known | {
        "server_name": spec.name,
        "server_url": spec.url,
        "issuer": str(authority.metadata.issuer),
        "access_token": token.access_token,
        "expires_at": None if token.expires_in is None else now_ms() + token.expires_in * 1000,
        "refresh_token": token.refresh_token or known.get("refresh_token"),
        "scopes": token.scope.split() if token.scope else known.get("scopes", []),
    }


def is_expiring(entry: Json) -> bool:
    return entry.get("expires_at") is not None and entry["expires_at"] < now_ms() + _EXPIRY_MARGIN_MS


class Refresher:
    """A refresh token often works only once, so one refresh runs at a time, here and in other processes."""

    def __init__(self, app: App) -> None:
        self._app, self._store = app, app.get(TokenStore)
        self._running: dict[str, asyncio.Task[Json | Exception | None]] = {}

    async def refresh(self, spec: ServerSpec, stale: Json) -> Json | None:
        """A newer entry than `stale`, or None when only a login can give one."""
        key = store_key(spec)
        if key not in self._running:
            # It outlives a caller that gives up, since tokens that are issued and not stored are lost.
            self._running[key] = self._app.spawn(self._refresh_alone(key, spec, stale))
        outcome = await asyncio.shield(self._running[key])
        if isinstance(outcome, Exception):
            raise McpError(f"cannot refresh the OAuth token: {outcome}")
        return outcome

    async def _refresh_alone(self, key: str, spec: ServerSpec, stale: Json) -> Json | Exception | None:
        lock = locked(os.path.join(self._store.locks, f"{hashlib.sha256(key.encode()).hexdigest()}.lock"))
        try:
            with contextlib.ExitStack() as held:
                await asyncio.to_thread(held.enter_context, lock)
                entry = self._store.get(spec)
                return await self._renew(spec, entry) if entry and entry == stale else entry
        except GrantRefused:
            return None
        except (McpError, httpx2.HTTPError, OSError) as error:
            return error
        finally:
            del self._running[key]

    async def _renew(self, spec: ServerSpec, entry: Json) -> Json | None:
        if not entry.get("refresh_token"):
            return None
        async with await new_client() as client:
            authority = await discover(client, spec)
            # A server that has changed its authority must not learn the old one's token.
            if not authority or not utils.issuers_match(
                issuer := str(authority.metadata.issuer), entry.get("issuer") or issuer
            ):
                return None
            grant = {"grant_type": "refresh_token", "refresh_token": entry["refresh_token"]}
            renewed = await obtain(client, spec, authority, entry, grant)
        await self._store.put(spec, renewed)
        return renewed
