"""Where a provider's requests go, and the credentials that belong to it."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from appserver.providers.conversation import ModelError
from appserver.providers.definitions import default_url
from appserver.runtime.app import user_agent

if TYPE_CHECKING:
    from appserver.account.credentials import Authorization
    from appserver.providers.provider import Provider

ANTHROPIC_VERSION = "2023-06-01"


class Endpoint(NamedTuple):
    base_url: str
    query: dict[str, str]
    headers: dict[str, str]
    # Set when the user's OpenAI sign-in supplied the credentials.
    authorization: Authorization | None = None

    def url(self, path: str, **query: str) -> str:
        url = self.base_url.rstrip("/") + path
        if not (query := self.query | query):
            return url
        from urllib.parse import urlencode

        return f"{url}?{urlencode(query)}"

    def scrub(self, error: ModelError) -> ModelError:
        """Some servers quote the key that they refuse, and errors are stored."""
        for name, value in (*self.headers.items(), *self.query.items()):
            if re.search("auth|key|token|secret|sig", name, re.IGNORECASE) and len(key := value.split(" ")[-1]) >= 8:
                error.message = error.message.replace(key, "[key]")
        error.args = (error.message,)
        return error


async def locate(provider: Provider, client: str = "appserver", rejected: Endpoint | None = None) -> Endpoint:
    """After a 401, pass what was `rejected`: the result differs from it only if there are newer credentials."""
    table, anthropic = provider.table, provider.wire_api == "anthropic"
    base_url, authorization = table.get("base_url"), None
    vendor_url = "" if base_url else default_url(provider.id, table)
    headers = {"user-agent": user_agent(client)} | ({"anthropic-version": ANTHROPIC_VERSION} if anthropic else {})
    headers |= {name.lower(): value for name, value in table.get("http_headers", {}).items()}
    for name, variable in table.get("env_http_headers", {}).items():
        if value := os.environ.get(variable, "").strip():
            headers[name.lower()] = value
    if variable := table.get("env_key"):
        if not (key := os.environ.get(variable, "").strip()):
            advice = table.get("env_key_instructions", "")
            raise ModelError(f"Missing environment variable: `{variable}`. {advice}".rstrip())
        headers |= {"x-api-key": key} if anthropic else {"authorization": f"Bearer {key}"}
    elif token := table.get("experimental_bearer_token"):
        headers["authorization"] = f"Bearer {token}"
    elif table.get("auth"):
        from appserver.providers.token_command import CommandTokens

        refused = rejected.headers["authorization"].removeprefix("Bearer ") if rejected else None
        headers["authorization"] = f"Bearer {await provider.app.get(CommandTokens).token(table['auth'], refused)}"
    elif table.get("requires_openai_auth") and (base_url or not anthropic):
        from appserver.account.credentials import Credentials

        credentials = provider.app.get(Credentials)
        if authorization := await credentials.authorize(rejected.authorization if rejected else None):
            headers |= authorization.headers
            base_url = base_url or authorization.base_url
        elif rejected:
            if failure := credentials.refresh_failure():
                raise ModelError(failure, "unauthorized")
            return rejected
        elif not base_url:
            raise ModelError("not signed in: run `appserver login`, or set OPENAI_API_KEY", "unauthorized")
    if provider.is_openai and (residency := provider.config.requirements.get("enforce_residency")):
        headers["x-openai-internal-codex-residency"] = residency
    return Endpoint(base_url or vendor_url, table.get("query_params", {}), headers, authorization)
