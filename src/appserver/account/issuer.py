"""Requests to OpenAI's OAuth service."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import orjson

from appserver.config.tables import Table, lookup
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime.app import user_agent
from appserver.runtime.http import Http, HttpError, Reply

if TYPE_CHECKING:
    from appserver.runtime.app import App

_SPENT = {
    "refresh_token_expired": "has expired",
    "refresh_token_reused": "was already used",
    "refresh_token_invalidated": "was revoked",
    "invalid_grant": "is no longer valid",
}


class IssuerError(RpcError):
    def __init__(self, message: str, *, permanent: bool = False) -> None:
        super().__init__(message, INTERNAL_ERROR)
        self.permanent = permanent


def issuer_url() -> str:
    return os.environ.get("CODEX_APP_SERVER_LOGIN_ISSUER", "").rstrip("/") or "https://auth.openai.com"


def client_id() -> str:
    return os.environ.get("CODEX_APP_SERVER_LOGIN_CLIENT_ID") or "app_EMoamEEZ73f0CkXaXp7hrann"


async def post(app: App, url: str, fields: Table, *, form: bool = False) -> Reply:
    kind = "application/x-www-form-urlencoded" if form else "application/json"
    body = urlencode(fields).encode() if form else orjson.dumps(fields)
    try:
        return await app.get(Http).fetch(
            "POST", url, {"content-type": kind, "user-agent": user_agent("appserver")}, body
        )
    except HttpError as error:
        raise IssuerError(f"cannot reach the sign-in service: {error}") from None


def fields_of(reply: Reply, *required: str) -> Table:
    """Errors never quote the body, which may hold tokens."""
    if not reply.ok:
        raise IssuerError(f"the sign-in service answered with status {reply.status}")
    fields = _json(reply)
    if missing := [name for name in required if not isinstance(fields.get(name), str)]:
        raise IssuerError(f"the answer of the sign-in service lacks `{missing[0]}`")
    return fields


def _json(reply: Reply) -> Table:
    try:
        value: Any = reply.json()
    except HttpError:
        return {}
    return value if isinstance(value, dict) else {}


def _tokens(fields: Table) -> Table:
    return {name: fields[name] for name in ("id_token", "access_token", "refresh_token") if fields.get(name)}


async def exchange_code(app: App, code: str, verifier: str, redirect_uri: str) -> Table:
    grant = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
    reply = await post(app, f"{issuer_url()}/oauth/token", grant | {"client_id": client_id()}, form=True)
    return _tokens(fields_of(reply, "id_token", "access_token", "refresh_token"))


async def refresh_tokens(app: App, refresh_token: str) -> Table:
    """The tokens that changed."""
    url = os.environ.get("CODEX_REFRESH_TOKEN_URL_OVERRIDE") or f"{issuer_url()}/oauth/token"
    grant = {"client_id": client_id(), "grant_type": "refresh_token", "refresh_token": refresh_token}
    reply = await post(app, url, grant)
    problem = _json(reply)
    code = str(lookup(problem, ("error", "code")) or problem.get("error") or problem.get("code")).lower()
    if reply.status == 401 or (not reply.ok and code in _SPENT):
        reason = _SPENT.get(code, "was refused")
        raise IssuerError(f"The ChatGPT refresh token {reason}. Please log out and sign in again.", permanent=True)
    return _tokens(fields_of(reply))


async def revoke(app: App, refresh_token: str) -> None:
    url = os.environ.get("CODEX_REVOKE_TOKEN_URL_OVERRIDE") or f"{issuer_url()}/oauth/revoke"
    fields_of(
        await post(app, url, {"token": refresh_token, "token_type_hint": "refresh_token", "client_id": client_id()})
    )
