"""Who is signed in, as auth.json and the tokens in it say."""

from __future__ import annotations

import binascii
import time
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import orjson

from appserver.config.tables import Table, lookup

if TYPE_CHECKING:
    from appserver.protocol.common import AuthMode, PlanType

_AUTH_CLAIM, _PROFILE_CLAIM = "https://api.openai.com/auth", "https://api.openai.com/profile"
_REFRESH_AHEAD_SECONDS = 5 * 60
_REFRESH_AFTER_SECONDS = 8 * 86_400
_PLANS = {
    *("free", "go", "plus", "pro", "prolite", "promax", "team", "business", "enterprise", "ent26"),
    *("self_serve_business_prolite", "self_serve_business_usage_based", "edu", "edu_plus", "edu_pro"),
    *("enterprise_cbp_automation", "enterprise_cbp_usage_based", "sci", "sci_plus"),
}


class Session(NamedTuple):
    mode: AuthMode
    # The API key or the access token.
    secret: str
    account_id: str | None = None
    user_id: str | None = None
    email: str | None = None
    plan: PlanType | None = None
    fedramp: bool = False
    refresh_token: str | None = None
    refresh_at: float | None = None

    def __repr__(self) -> str:
        return f"Session({self.mode})"

    @property
    def is_chatgpt(self) -> bool:
        return self.mode != "apikey"

    @property
    def is_stale(self) -> bool:
        return self.refresh_at is not None and self.refresh_at <= time.time()

    def describe(self) -> str:
        return f"ChatGPT as {self.email or self.user_id} ({self.plan} plan)" if self.is_chatgpt else "an API key"

    def headers(self) -> dict[str, str]:
        headers = {"authorization": f"Bearer {self.secret}"}
        if self.account_id:
            headers["chatgpt-account-id"] = self.account_id
        return headers | {"x-openai-fedramp": "true"} if self.fedramp else headers


def plan_type(name: Any) -> PlanType:
    name = str(name).lower()
    name = {"hc": "enterprise", "education": "edu"}.get(name, name)
    return cast("PlanType", name if name in _PLANS else "unknown")


def claims(token: str) -> Table:
    """The payload of a JWT, unverified: it only labels the account, and the service checks the token itself."""
    try:
        _, payload, _ = token.split(".")
        found = orjson.loads(binascii.a2b_base64(payload.replace("-", "+").replace("_", "/") + "=="))
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise ValueError("invalid ID token format")
    return found


def _text(table: Any, *path: str) -> str | None:
    value = lookup(table, path)
    return value if isinstance(value, str) and value else None


def of_token(mode: AuthMode, access_token: str, id_token: str, account_id: str | None) -> Session:
    identity = claims(id_token)
    return Session(
        mode,
        access_token,
        account_id or _text(identity, _AUTH_CLAIM, "chatgpt_account_id"),
        _text(identity, _AUTH_CLAIM, "chatgpt_user_id") or _text(identity, _AUTH_CLAIM, "user_id"),
        _text(identity, "email") or _text(identity, _PROFILE_CLAIM, "email"),
        plan_type(lookup(identity, (_AUTH_CLAIM, "chatgpt_plan_type"))),
        lookup(identity, (_AUTH_CLAIM, "chatgpt_account_is_fedramp")) is True,
    )


def of_host(access_token: str, account_id: str, plan: str | None) -> Session:
    session = of_token("chatgptAuthTokens", access_token, access_token, account_id)
    return session._replace(plan=plan_type(plan)) if plan else session


def of_file(stored: Table) -> Session:
    """Raises `ValueError` for a file that holds nothing usable."""
    key = _text(stored, "OPENAI_API_KEY")
    mode = stored.get("auth_mode") or ("apikey" if key else "chatgpt")
    if mode == "apikey" and key:
        return Session("apikey", key)
    access_token, id_token = _text(stored, "tokens", "access_token"), _text(stored, "tokens", "id_token")
    if mode not in ("chatgpt", "chatgptAuthTokens") or not (access_token and id_token):
        raise ValueError("it holds neither an API key nor ChatGPT tokens")
    return of_token("chatgpt", access_token, id_token, _text(stored, "tokens", "account_id"))._replace(
        refresh_token=_text(stored, "tokens", "refresh_token"),
        refresh_at=_refresh_at(access_token, _text(stored, "last_refresh")),
    )


def _refresh_at(access_token: str, last_refresh: str | None) -> float | None:
    from datetime import datetime

    try:
        return float(claims(access_token)["exp"]) - _REFRESH_AHEAD_SECONDS
    except (ValueError, KeyError, TypeError):
        return datetime.fromisoformat(last_refresh).timestamp() + _REFRESH_AFTER_SECONDS if last_refresh else None
