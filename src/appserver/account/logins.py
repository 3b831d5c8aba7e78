"""The login that is under way, and telling clients how logins end."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Protocol

from appserver.account import policy
from appserver.account.credentials import Credentials
from appserver.config.store import ConfigStore
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App

TIMEOUT_SECONDS = 15 * 60


class Flow(Protocol):
    async def finish(self) -> None: ...
    def close(self) -> None: ...


async def complete(flow: Flow) -> None:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await flow.finish()
    except TimeoutError:
        raise RpcError("Login timed out") from None
    finally:
        flow.close()


class Logins:
    def __init__(self, app: App) -> None:
        self._app = app
        self._pending: tuple[str, asyncio.Task[None]] | None = None

    async def make_way(self, *, chatgpt: bool, hosted: bool = False) -> None:
        """Refuses a login that may not happen, and otherwise ends the one before it."""
        session = self._app.get(Credentials).current()
        if session and session.mode == "chatgptAuthTokens" and not hosted:
            raise RpcError("External auth is active. Give new tokens with account/login/start, or use account/logout.")
        if reason := policy.method_refusal(self._app.get(ConfigStore).load(), chatgpt=chatgpt):
            raise RpcError(reason)
        await self.cancel()

    def follow(self, login_id: str, flow: Flow) -> None:
        task = self._app.spawn(self._run(login_id, flow))
        self._pending = login_id, task
        # A task that is cancelled before its first step runs none of its own code.
        task.add_done_callback(lambda _: flow.close())

    def is_pending(self, login_id: str) -> bool:
        return self._pending is not None and self._pending[0] == login_id and not self._pending[1].done()

    async def cancel(self) -> None:
        if self._pending and self._pending[1].cancel():
            login_id, task = self._pending
            await asyncio.wait([task])
            # After the response of the request that cancels it.
            asyncio.get_running_loop().call_soon(self.completed, login_id, "Login was not completed")

    def completed(self, login_id: str | None = None, error: str | None = None) -> None:
        outcome = {"loginId": login_id, "success": error is None, "error": error, "onboardingEntrypoint": None}
        self._app.broadcast("account/login/completed", outcome)
        if error is None:
            self.announce_account()

    def announce_account(self) -> None:
        session = self._app.get(Credentials).current()
        account = {"authMode": session and session.mode, "planType": session and session.plan, "reason": None}
        self._app.broadcast("account/updated", account)

    async def _run(self, login_id: str, flow: Flow) -> None:
        try:
            await complete(flow)
        except (RpcError, OSError) as error:
            self.completed(login_id, str(error))
        else:
            self.completed(login_id)
