"""Signing in with a code that the user enters on any other device."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.account import issuer
from appserver.account.credentials import Credentials
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App

_NOT_YET = (403, 404)


class DeviceCodeLogin:
    def __init__(self, app: App) -> None:
        self._app, self._issuer = app, issuer.issuer_url()

    async def begin(self) -> tuple[str, str]:
        """The address for the user to open, and the code to enter there."""
        url = f"{self._issuer}/api/accounts/deviceauth/usercode"
        reply = await issuer.post(self._app, url, {"client_id": issuer.client_id()})
        if reply.status == 404:
            raise RpcError("device code login is not enabled on this sign-in service; use the browser login")
        fields = issuer.fields_of(reply, "device_auth_id")
        if not isinstance(code := fields.get("user_code") or fields.get("usercode"), str):
            raise issuer.IssuerError("the answer of the sign-in service lacks `user_code`")
        self._ticket = {"device_auth_id": fields["device_auth_id"], "user_code": code}
        interval = str(fields.get("interval")).strip()
        self._interval = max(int(interval), 0.1) if interval.isdecimal() else 5
        return f"{self._issuer}/codex/device", code

    async def finish(self) -> None:
        url = f"{self._issuer}/api/accounts/deviceauth/token"
        while (reply := await issuer.post(self._app, url, self._ticket)).status in _NOT_YET:
            await asyncio.sleep(self._interval)
        grant = issuer.fields_of(reply, "authorization_code", "code_verifier")
        tokens = await issuer.exchange_code(
            self._app, grant["authorization_code"], grant["code_verifier"], f"{self._issuer}/deviceauth/callback"
        )
        await self._app.get(Credentials).save_tokens(tokens)

    def close(self) -> None:
        """Nothing is open between the polls."""
