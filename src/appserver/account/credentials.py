"""The user's OpenAI credentials."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

import orjson

if TYPE_CHECKING:
    from appserver.runtime.app import App


class Authorization(NamedTuple):
    headers: dict[str, str]
    # Where model requests go with these credentials, when that is not the public API.
    base_url: str | None = None


class Credentials:
    def __init__(self, app: App) -> None:
        self._path = os.path.join(app.home, "auth.json")

    async def authorize(self, rejected: Authorization | None = None) -> Authorization | None:
        """What to send to OpenAI. After a 401, pass what was `rejected`: the result is something newer, or None."""
        try:
            with open(self._path, "rb") as file:
                key = orjson.loads(file.read()).get("OPENAI_API_KEY")
        except FileNotFoundError:
            key = None
        key = key or os.environ.get("OPENAI_API_KEY")
        current = Authorization({"authorization": f"Bearer {key}"}) if key else None
        return None if current == rejected else current
