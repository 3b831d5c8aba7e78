"""Carries the SDK's messages over streamable HTTP, with the server's credentials."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

import httpx2
import orjson
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from appserver.extensions.mcp.credentials import TokenStore
from appserver.extensions.mcp.oauth import Refresher, is_expiring, new_client
from appserver.extensions.mcp.spec import LoginRequired, McpError, ServerSpec
from appserver.extensions.mcp.stdio import MAX_MESSAGE_BYTES
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.runtime.app import App


class _StoredToken(httpx2.Auth):
    def __init__(self, app: App, spec: ServerSpec) -> None:
        self._store, self._refresher, self._spec = app.get(TokenStore), app.get(Refresher), spec

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        entry = self._store.get(self._spec)
        logged_in = entry is not None
        if entry and is_expiring(entry):
            # If this fails, the server says whether the old token still does.
            with contextlib.suppress(McpError):
                entry = await self._refresher.refresh(self._spec, entry) or entry
        for may_refresh in (True, False):
            if entry:
                request.headers["authorization"] = f"Bearer {entry['access_token']}"
            response = yield request
            if response.status_code != 401:
                return
            if not (may_refresh and entry and (entry := await self._refresher.refresh(self._spec, entry))):
                break
        raise LoginRequired(self._spec.name, expired=logged_in)


class _AccountToken(httpx2.Auth):
    """The SDK follows no redirect to another origin, so the token stays with the backend."""

    def __init__(self, app: App, spec: ServerSpec) -> None:
        self._app, self._account = app, spec.revision

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        from appserver.account.credentials import Credentials
        from appserver.extensions.apps.hosted import account_key

        authorization = None
        for _ in range(2):
            authorization = await self._app.get(Credentials).authorize(authorization)
            if not authorization or not authorization.base_url or account_key(self._app) != self._account:
                break
            request.headers.update(authorization.headers)
            if (yield request).status_code != 401:
                return
        raise McpError("the ChatGPT account is no longer signed in")


async def _headers(app: App, spec: ServerSpec) -> dict[str, str]:
    headers = spec.headers()
    if helper := spec.table.get("http_headers_helper"):
        finished = await app.get(Processes).run(["/bin/sh", "-c", helper], env=spec.environment(), limit=1 << 16)
        if finished.code:
            raise McpError(f"`http_headers_helper` exited with code {finished.code}")
        try:
            headers |= {name.lower(): value.strip() for name, value in orjson.loads(finished.stdout).items()}
        except (ValueError, AttributeError):
            raise McpError("`http_headers_helper` must print a JSON object of strings") from None
    if variable := spec.table.get("bearer_token_env_var"):
        if not (token := os.environ.get(variable, "").strip()):
            raise McpError(f"Environment variable {variable} for MCP server '{spec.name}' is not set")
        headers["authorization"] = f"Bearer {token}"
    for name, value in headers.items():
        # The HTTP library's own complaint would quote the value.
        if not (value.isascii() and value.isprintable()):
            raise McpError(f"the value of the header `{name}` is not printable ASCII")
    return headers


async def _check_accepted(response: httpx2.Response) -> None:
    if response.status_code == 401:
        raise McpError("the server refused the configured token (HTTP 401)")


@contextlib.asynccontextmanager
async def http_dispatcher(app: App, spec: ServerSpec) -> AsyncIterator[JSONRPCDispatcher]:
    headers = await _headers(app, spec)
    own_token = "authorization" in headers
    auth = _AccountToken(app, spec) if spec.hosted else None if own_token else _StoredToken(app, spec)
    async with await new_client(headers, auth) as client:
        # Each request has its own deadline, and the stream of notifications may be silent for long.
        client.timeout = httpx2.Timeout(30, read=None)
        if own_token:
            client.event_hooks["response"].append(_check_accepted)
        async with streamable_http_client(
            spec.url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES
        ) as streams:
            yield JSONRPCDispatcher(*streams)
