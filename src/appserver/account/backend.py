"""Signed-in requests to the ChatGPT backend at `chatgpt_base_url`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import orjson

from appserver.account.credentials import Credentials
from appserver.account.policy import backend_url
from appserver.config.store import ConfigStore
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime.app import App, user_agent
from appserver.runtime.http import Http, HttpError, Reply

if TYPE_CHECKING:
    from appserver.account.session import Session


class BackendError(RpcError):
    """`status` is None when no answer arrived."""

    def __init__(self, purpose: str, cause: str, status: int | None = None) -> None:
        super().__init__(f"failed to {purpose}: {cause}", INTERNAL_ERROR)
        self.status = status


class Backend:
    def __init__(self, app: App) -> None:
        self._app, self._credentials = app, app.get(Credentials)

    @property
    def signed_in(self) -> bool:
        """With a ChatGPT account. An API key is never sent here."""
        session = self._credentials.current()
        return session is not None and session.is_chatgpt

    @property
    def url(self) -> str:
        return backend_url(self._app.get(ConfigStore).load())

    def session(self, purpose: str) -> Session:
        session = self._credentials.current()
        if session is None or not session.is_chatgpt:
            raise RpcError(f"{'chatgpt' if session else 'codex account'} authentication required to {purpose}")
        return session

    def codex_path(self, path: str) -> str:
        """Codex's own endpoints have a prefix that depends on the host."""
        return ("/wham" if "/backend-api" in self.url else "/api/codex") + path

    async def request(
        self,
        method: str,
        path: str,
        *,
        purpose: str,
        query: Mapping[str, Any] | None = None,
        json: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """The answer, whatever its status, after one refresh on a 401. `purpose` completes "failed to ..."."""
        self.session(purpose)
        url = self.url + path + (f"?{urlencode(query, doseq=True)}" if query else "")
        body = None if json is None else orjson.dumps(json)
        headers = {"user-agent": user_agent("appserver"), **(headers or {})}
        if body is not None:
            headers["content-type"] = "application/json"
        reply = authorization = None
        for _ in range(2):
            authorization = await self._credentials.authorize(authorization)
            if authorization is None or authorization.base_url is None:
                break
            try:
                reply = await self._app.get(Http).fetch(method, url, headers | authorization.headers, body)
            except HttpError as error:
                raise BackendError(purpose, str(error)) from None
            if reply.status != 401:
                break
        if reply is None:
            raise BackendError(purpose, "the account was signed out")
        return reply

    async def json(self, method: str, path: str, *, purpose: str, **options: Any) -> Any:
        """The body of a successful answer, or None when it is empty. Takes the options of `request`."""
        reply = await self.request(method, path, purpose=purpose, **options)
        if not reply.ok:
            cause = (reply.status == 401 and self._credentials.refresh_failure()) or reply.body[:500].decode(
                errors="replace"
            )
            raise BackendError(purpose, f"{method} {path} failed with status {reply.status}: {cause}", reply.status)
        try:
            return reply.json() if reply.body else None
        except HttpError as error:
            raise BackendError(purpose, str(error), reply.status) from None
