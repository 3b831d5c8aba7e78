"""The logins that clients have started. A newer one for a server replaces the older."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.extensions.mcp.pool import configured_for, reload_all
from appserver.extensions.mcp.sdk import load_sdk
from appserver.extensions.mcp.spec import named
from appserver.protocol.errors import RpcError
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.extensions.mcp.login import Login
    from appserver.protocol.mcp import McpServerOauthLoginParams, McpServerOauthLoginResponse
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread


class Logins:
    def __init__(self, app: App) -> None:
        self._app = app
        self._waiting: dict[str, asyncio.Task[None]] = {}

    async def start(self, thread: LiveThread | None, params: McpServerOauthLoginParams) -> McpServerOauthLoginResponse:
        config, specs = configured_for(self._app, thread)
        spec = named(specs, params["name"])
        await load_sdk(self._app)
        from appserver.extensions.mcp.login import Login

        if earlier := self._waiting.get(spec.name):
            earlier.cancel()
            await asyncio.wait([earlier])
        login, login_id = Login(self._app, config, spec), new_id()
        await login.begin(params.get("scopes"), params.get("clientRegistration"))
        self._waiting[spec.name] = self._app.spawn(self._finish(login, login_id, params))
        return {"authorizationUrl": login.url, "loginId": login_id}

    async def _finish(self, login: Login, login_id: str, params: McpServerOauthLoginParams) -> None:
        outcome = {"success": False, "error": "the login was cancelled"}
        try:
            await login.finish(params.get("timeoutSecs"))
            outcome = {"success": True}
            reload_all(self._app, only=params["name"])
        except RpcError as error:
            outcome = outcome if outcome["success"] else {"success": False, "error": error.message}
        finally:
            del self._waiting[params["name"]]
            subject = {"name": params["name"], "threadId": params.get("threadId"), "loginId": login_id}
            self._app.broadcast("mcpServer/oauthLogin/completed", subject | outcome)
