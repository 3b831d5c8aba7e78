"""Whether a server takes a login, and has one."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.extensions.mcp.credentials import TokenStore
from appserver.extensions.mcp.sdk import load_sdk

if TYPE_CHECKING:
    from appserver.extensions.mcp.oauth import Authority
    from appserver.extensions.mcp.spec import ServerSpec
    from appserver.protocol.mcp import McpAuthStatus
    from appserver.runtime.app import App

_DISCOVERY_SECONDS = 5


async def find_authority(app: App, spec: ServerSpec) -> Authority | None:
    await load_sdk(app)
    from appserver.extensions.mcp.oauth import discover, new_client

    async with asyncio.timeout(_DISCOVERY_SECONDS), await new_client() as client:
        return await discover(client, spec)


async def auth_status(app: App, spec: ServerSpec) -> McpAuthStatus:
    if not spec.url or not spec.enabled:
        return "unsupported"
    if spec.has_own_token:
        return "bearerToken"
    try:
        if app.get(TokenStore).get(spec):
            return "oAuth"
        return "notLoggedIn" if await find_authority(app, spec) else "unsupported"
    except Exception:
        return "unknown"
