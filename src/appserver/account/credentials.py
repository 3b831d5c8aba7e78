"""The user's OpenAI credentials: where they are kept, and keeping them fresh."""

from __future__ import annotations

import asyncio
import contextlib
import os
from typing import TYPE_CHECKING, NamedTuple

from appserver.account import policy
from appserver.account.auth_file import AuthFile
from appserver.account.presence import follow
from appserver.account.session import Session, of_file, of_host
from appserver.config.document import ConfigError
from appserver.config.store import ConfigStore
from appserver.config.tables import Table, merge
from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.clock import iso_time, now_ms
from appserver.runtime.files import Stamp, stamp
from appserver.runtime.peer import Peer, Question

if TYPE_CHECKING:
    from appserver.runtime.app import App

_ANSWER_SECONDS = 10


class Authorization(NamedTuple):
    headers: dict[str, str]
    # Where model requests go with these credentials, when that is not the public API.
    base_url: str | None = None


class Credentials:
    def __init__(self, app: App) -> None:
        self._app, self.file = app, AuthFile(app.home)
        self._cached: tuple[Stamp, Session | None] = None, None
        # Tokens that a host supplies never reach the disk, and that host refreshes them.
        self._hosted: tuple[Session, Peer] | None = None
        # Stands in for the file under `cli_auth_credentials_store = "ephemeral"`.
        self._in_memory: Table | None = None
        self._refreshing: asyncio.Task[None] | None = None
        # The refresh token that the service refused for good, and why.
        self._spent: tuple[str, str] | None = None

    def current(self) -> Session | None:
        """Who is signed in now. It costs a `stat`, and makes no request."""
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        session = self._hosted[0] if self._hosted else self._stored() or (Session("apikey", key) if key else None)
        # Clients ask for the account before they can show what is wrong with the configuration.
        with contextlib.suppress(ConfigError):
            config = self._app.get(ConfigStore).load()
            if session and policy.refusal(config, chatgpt=session.is_chatgpt, account_id=session.account_id):
                session = None
        follow(self._app, session)
        return session

    def refresh_failure(self) -> str | None:
        """Why the user must sign in again."""
        session = self.current()
        return self._spent[1] if session and self._spent and self._spent[0] == session.refresh_token else None

    async def fresh(self, *, force: bool = False) -> Session | None:
        """`current`, after a refresh if one is due."""
        session = self.current()
        if session and session.mode == "chatgpt" and (force or session.is_stale):
            await self._refresh(session)
            return self.current()
        return session

    async def authorize(self, rejected: Authorization | None = None) -> Authorization | None:
        """What to send to OpenAI. After a 401, pass what was `rejected`: the result is something newer, or None."""
        session = self.current() if rejected else await self.fresh()
        if session and rejected and session.is_chatgpt and session.headers() == rejected.headers:
            await self._refresh(session)
            session = self.current()
        if session is None or (rejected and session.headers() == rejected.headers):
            return None
        base_url = f"{policy.backend_url(self._app.get(ConfigStore).load())}/codex" if session.is_chatgpt else None
        return Authorization(session.headers(), base_url)

    def host(self, session: Session, peer: Peer) -> None:
        self._check(session)
        self._hosted = session, peer
        self.current()

    async def save_api_key(self, key: str) -> None:
        if not (key := key.strip()) or not (key.isascii() and key.isprintable()):
            raise RpcError("an API key must be one line of printable ASCII")
        await self._save({"auth_mode": "apikey", "OPENAI_API_KEY": key})

    async def save_tokens(self, tokens: Table) -> None:
        stored = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens, "last_refresh": iso_time(now_ms())}
        try:
            account_id = of_file(stored).account_id
        except ValueError as error:
            raise RpcError(f"the sign-in service gave unusable tokens: {error}") from None
        await self._save(merge(stored, {"tokens": {"account_id": account_id}}))

    async def sign_out(self) -> None:
        from appserver.account import issuer

        self._hosted = None
        async with self.file.held():
            session = self._stored()
            await self._write(None)
        if session and session.refresh_token:
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    await issuer.revoke(self._app, session.refresh_token)
            except (issuer.IssuerError, TimeoutError) as error:
                log.warning("the tokens are deleted, but could not be revoked", cause=str(error))

    async def aclose(self) -> None:
        # A refresh that is cut short loses the only token that still works.
        if self._refreshing and not self._hosted:
            await asyncio.wait([self._refreshing], timeout=_ANSWER_SECONDS)

    def _check(self, session: Session) -> None:
        config = self._app.get(ConfigStore).load()
        if reason := policy.refusal(config, chatgpt=session.is_chatgpt, account_id=session.account_id):
            raise RpcError(reason)

    async def _save(self, stored: Table) -> None:
        self._check(of_file(stored))
        async with self.file.held():
            await self._write(stored)

    def _store(self) -> str:
        try:
            return str(self._app.get(ConfigStore).load().get("cli_auth_credentials_store", default="file"))
        except ConfigError:
            return "file"

    async def _write(self, stored: Table | None) -> None:
        if self._store() == "ephemeral":
            self._in_memory = stored
        elif self._store() == "keyring" and stored and not os.path.exists(self.file.path):
            raise RpcError('the system keyring is not supported: set `cli_auth_credentials_store` to "file"')
        else:
            await self.file.write(stored)
        # What was kept for another account goes now, and not at the next look.
        self.current()

    def _stored(self) -> Session | None:
        if self._store() == "ephemeral":
            return of_file(self._in_memory) if self._in_memory else None
        if (current := stamp(self.file.path)) != self._cached[0]:
            self._cached = current, None
            try:
                stored = self.file.read()
                self._cached = current, of_file(stored) if stored else None
            except ValueError as error:
                log.warning("ignoring the credentials", path=self.file.path, cause=str(error))
        return self._cached[1]

    async def _refresh(self, session: Session) -> None:
        """One at a time, and to its end even when the caller is cancelled."""
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = self._app.spawn(self._ask_host(*self._hosted) if self._hosted else self._rotate(session))
        await asyncio.shield(self._refreshing)

    async def _rotate(self, session: Session) -> None:
        from appserver.account import issuer

        if not session.refresh_token or self.refresh_failure():
            return
        async with self.file.held():
            # Another process may have spent this refresh token, and stored its successor.
            if self._stored() != session:
                return
            try:
                tokens = await issuer.refresh_tokens(self._app, session.refresh_token)
            except issuer.IssuerError as error:
                self._spent = (session.refresh_token, error.message) if error.permanent else None
                log.warning("failed to refresh the ChatGPT tokens", cause=error.message)
                return
            # Codex takes no lock, and the user may have signed out with it meanwhile.
            if self._stored() == session and (stored := self._in_memory or self.file.read()):
                await self._write(merge(stored, {"tokens": tokens, "last_refresh": iso_time(now_ms())}))

    async def _ask_host(self, session: Session, peer: Peer) -> None:
        params = {"reason": "unauthorized", "previousAccountId": session.account_id}
        peer.ask(question := Question("account/chatgptAuthTokens/refresh", params))
        try:
            answer = await asyncio.wait_for(question.answer, _ANSWER_SECONDS)
            if answer and self._hosted == (session, peer):
                self.host(of_host(answer["accessToken"], answer["chatgptAccountId"], answer["chatgptPlanType"]), peer)
        except (TimeoutError, ValueError, RpcError) as error:
            log.warning("the host gave no usable tokens", cause=repr(error))
