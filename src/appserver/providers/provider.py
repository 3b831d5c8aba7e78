"""A configured provider, and the streamed call to its model."""

from __future__ import annotations

import asyncio
import itertools
import os
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any

import orjson

from appserver.account.credentials import Credentials
from appserver.protocol.errors import RpcError
from appserver.providers import failures, responses
from appserver.providers.conversation import Completed, ModelError, ModelEvent, ModelRequest
from appserver.providers.sse import EventParser
from appserver.runtime.app import App, user_agent
from appserver.runtime.http import Http, HttpError, Stream

if TYPE_CHECKING:
    from appserver.config.settings import Config

DEFAULT_PROVIDER = "openai"
DEFAULT_MODEL = "gpt-5.5"
_OPENAI_URL = "https://api.openai.com/v1"


class Provider:
    def __init__(self, app: App, config: Config, provider_id: str) -> None:
        built_in = {"openai": {"base_url": config.get("openai_base_url"), "requires_openai_auth": True}}
        table: dict[str, Any] | None = config.get("model_providers", provider_id) or built_in.get(provider_id)
        if table is None:
            raise RpcError(f"failed to load configuration: Model provider `{provider_id}` not found")
        self.id, self._app, self._config, self._table = provider_id, app, config, table
        self.stream_retries: int = table.get("stream_max_retries", 5)

    def context_window(self, model: str) -> int:
        """How many tokens of `model` a conversation may fill."""
        window: int = self._config.get("model_context_window", default=272_000)
        return window * 95 // 100

    async def stream(self, request: ModelRequest) -> AsyncGenerator[list[ModelEvent]]:
        """One response, ending in `Completed`. Retries until it begins; after that, retrying is up to the caller."""
        body = orjson.dumps(responses.encode(request))
        idle_timeout = self._table.get("stream_idle_timeout_ms", 300_000) / 1000
        for attempt in itertools.count():
            url, headers = await self._address(request)
            try:
                async with self._app.get(Http).stream("POST", url, headers, body, idle_timeout) as response:
                    if response.status == 200:
                        async for events in _read(response):
                            yield events
                        return
                    error = failures.from_status(
                        response.status, await response.read_all(), response.header("retry-after")
                    )
            except HttpError as cause:
                info = {"httpConnectionFailed": {"httpStatusCode": None}}
                error = ModelError(f"cannot reach provider `{self.id}`: {cause}", info, retryable=True)
            if not error.retryable or attempt >= self._table.get("request_max_retries", 4):
                error.retryable = False
                raise error
            await asyncio.sleep(failures.backoff(error, attempt))

    async def _address(self, request: ModelRequest) -> tuple[str, dict[str, str]]:
        table, base_url = self._table, self._table.get("base_url")
        headers = {
            "content-type": "application/json",
            "accept": "text/event-stream",
            "user-agent": user_agent(request.client),
        }
        headers |= table.get("http_headers", {})
        if variable := table.get("env_key"):
            if not (key := os.environ.get(variable, "").strip()):
                raise ModelError(f"Missing environment variable: `{variable}`.")
            headers["authorization"] = f"Bearer {key}"
        elif table.get("requires_openai_auth") and (authorization := await self._app.get(Credentials).authorize()):
            headers |= authorization.headers
            base_url = base_url or authorization.base_url
        return (base_url or _OPENAI_URL).rstrip("/") + responses.PATH, headers


async def _read(response: Stream) -> AsyncGenerator[list[ModelEvent]]:
    parser, decoder = EventParser(), responses.Decoder()
    try:
        while chunk := await response.read():
            try:
                events = decoder.feed(parser.feed(chunk))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise failures.disconnected(f"a malformed event ({error!r})") from None
            yield events
            if any(type(event) is Completed for event in events):
                return
    except HttpError as error:
        raise failures.disconnected(str(error)) from None
    raise failures.disconnected("stream closed before response.completed")
