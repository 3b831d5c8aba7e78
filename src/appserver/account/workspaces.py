"""What the backend says about the workspace that the user signed in to."""

from __future__ import annotations

import asyncio
import contextlib
from typing import TYPE_CHECKING, Any

from appserver.account.backend import Backend
from appserver.account.usage import MALFORMED
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App

_PATIENCE_SECONDS = 3


class Workspaces:
    def __init__(self, app: App) -> None:
        self._backend = app.get(Backend)
        self._known: dict[str | None, tuple[str | None, Any]] = {}

    async def describe(self, account_id: str | None) -> tuple[str | None, Any]:
        """Its name and its routing. Clients cannot start without the account, so a failure only leaves these out."""
        if account_id not in self._known:
            with contextlib.suppress(RpcError, TimeoutError, *MALFORMED):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    path = self._backend.codex_path("/accounts/check")
                    accounts = (await self._backend.json("GET", path, purpose="read the workspace"))["accounts"]
                account = {each["id"]: each for each in accounts}[account_id]
                origin, override = account.get("workspace_backend_origin"), account.get("account_routing_override")
                routing = {"chatgptAccountId": account_id, "backendOrigin": origin, "accountRoutingOverride": override}
                is_routed = str(origin).startswith("https://") and override in ("NO_CONSTRAINT", "us", "us_cr")
                self._known[account_id] = account.get("name"), routing if is_routed else None
        return self._known.get(account_id, (None, None))
