"""A configured provider, and the streamed call to its model."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

import orjson

from appserver.config.tables import merge
from appserver.protocol.errors import RpcError
from appserver.providers import definitions, failures, rate_limits
from appserver.providers.catalog import Catalog
from appserver.providers.conversation import ModelError, ModelEvent, ModelRequest
from appserver.providers.definitions import DEFAULT_PROVIDER
from appserver.providers.endpoint import Endpoint, locate
from appserver.providers.known_models import DEFAULT_MODEL, OPENAI_MODELS, ModelInfo
from appserver.providers.reasoning import EarlierReasoning
from appserver.providers.sse import EventParser
from appserver.runtime.http import Http, HttpError, Stream

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.providers.decoding import Decoder
    from appserver.runtime.app import App

__all__ = ["DEFAULT_MODEL", "DEFAULT_PROVIDER", "Provider"]

# Three times what the longest answers take, as 128,000 events of one token.
MAX_RESPONSE_BYTES = 128 << 20
MAX_ERROR_BYTES = 1 << 20
_CONTEXT_WINDOWS = {"chat": 128_000, "anthropic": 200_000}


class Provider:
    def __init__(self, app: App, config: Config, provider_id: str, model: str | None = None) -> None:
        """`model` is the one that tools will be offered to."""
        table = definitions.find(app, config, provider_id)
        if table is None:
            raise RpcError(f"failed to load configuration: Model provider `{provider_id}` not found")
        self.id, self.app, self.config, self.table = provider_id, app, config, table
        self.wire_api: str = table.get("wire_api", "responses")
        self.source = f"{provider_id}/{self.wire_api}"
        self.stream_retries: int = table.get("stream_max_retries", 5)
        self.is_openai = provider_id == "openai" or bool(table.get("requires_openai_auth"))
        responses = self.wire_api == "responses"
        # Other servers of the Responses API refuse tools that take free text, and other models are not trained on them.
        self.supports_custom_tools = responses and (model or config.get("model", default=DEFAULT_MODEL)).startswith(
            ("gpt-5", "gpt-6", "codex-")
        )
        self.supports_web_search = responses

    def model_info(self, model: str) -> ModelInfo:
        return self.app.get(Catalog).known(self).get(model) or OPENAI_MODELS.get(model) or ModelInfo(model)

    def has_tool_search(self, model: str) -> bool:
        """Whether `model` takes the definitions of tools from a search's output."""
        return self.wire_api == "responses" and model in OPENAI_MODELS

    def context_window(self, model: str) -> int:
        """How many tokens of `model` a conversation may fill."""
        window: int = self.config.get("model_context_window") or self.model_info(model).context_window or 0
        return (window or _CONTEXT_WINDOWS.get(self.wire_api, 272_000)) * 95 // 100

    def effort(self, request: ModelRequest) -> str | None:
        """The reasoning effort to ask for. Many servers refuse the field for a model that does not reason."""
        default = self.model_info(request.model).default_effort
        if request.effort == "none" and not (default or self.is_openai):
            return None
        # "ultra" is the clients' name for the highest effort together with sub-agents.
        return "max" if request.effort == "ultra" else request.effort or default

    def stream(self, request: ModelRequest) -> AsyncGenerator[list[ModelEvent]]:
        """One response, ending in `Completed`. Retries until it begins; after that, retrying is up to the caller."""
        is_offered = any(tool["type"] == "tool_search" for tool in request.tools)
        if self.has_tool_search(request.model) or not (is_offered or request.items_of("tool_search_output")):
            return self._respond(request)
        from appserver.providers import tool_search

        has_namespaces = self.wire_api not in ("chat", "anthropic")
        batches = self._respond(tool_search.as_function(request, has_namespaces=has_namespaces))
        return tool_search.with_searches(batches) if is_offered else batches

    def _respond(self, request: ModelRequest) -> AsyncGenerator[list[ModelEvent]]:
        if self.wire_api == "embedded":
            from appserver.providers import embedded

            return embedded.stream(self.app.additions.providers[self.id], request, self.source)
        return self._stream(request)

    async def _stream(self, request: ModelRequest) -> AsyncGenerator[list[ModelEvent]]:
        adapter = importlib.import_module(f"appserver.providers.{self.wire_api}")
        earlier = self.app.get(EarlierReasoning)
        idle_timeout = self.table.get("stream_idle_timeout_ms", 300_000) / 1000
        endpoint = await locate(self, request.client)
        attempt, renewals = 0, 0
        while True:
            request = earlier.readable(request, self.source)
            body = orjson.dumps(merge(adapter.encode(request, self), self.table.get("extra_body", {})))
            url, headers = endpoint.url(adapter.PATH), self._headers(endpoint, request)
            try:
                async with self.app.get(Http).stream("POST", url, headers, body, idle_timeout) as response:
                    if limits := rate_limits.snapshot(response.header):
                        self.app.broadcast("account/rateLimits/updated", {"rateLimits": limits})
                    if response.status == 200:
                        async with aclosing(_read(response, adapter.Decoder(request, self.source))) as batches:
                            async for events in batches:
                                yield events
                        return
                    refusal = await response.read_all(MAX_ERROR_BYTES)
                    error = endpoint.scrub(failures.from_status(response.status, refusal, response.header))
            except ModelError as broken:
                raise endpoint.scrub(broken) from None
            except HttpError as cause:
                info = {"httpConnectionFailed": {"httpStatusCode": None}}
                error = ModelError(f"cannot reach provider `{self.id}`: {cause}", info, retryable=True)
            if earlier.withdraw(error, request.input):
                continue
            # Twice: newer credentials may be on disk, and those may need a refresh in turn.
            if error.info == "unauthorized" and renewals < 2:
                renewals += 1
                if endpoint != (endpoint := await locate(self, request.client, endpoint)):
                    continue
            if not error.retryable or attempt >= self.table.get("request_max_retries", 4):
                error.retryable = False
                raise error
            await asyncio.sleep(failures.backoff(error, attempt))
            attempt += 1

    def _headers(self, endpoint: Endpoint, request: ModelRequest) -> dict[str, str]:
        headers = {"content-type": "application/json", "accept": "text/event-stream"}
        if self.wire_api == "responses":
            headers["originator"] = endpoint.headers["user-agent"].partition("/")[0]
            if request.cache_key:
                headers["session-id"] = headers["thread-id"] = request.cache_key
        return headers | endpoint.headers


async def _read(response: Stream, decoder: Decoder) -> AsyncGenerator[list[ModelEvent]]:
    parser, size = EventParser(), 0
    try:
        while arrived := await response.read():
            if (size := size + len(arrived)) > MAX_RESPONSE_BYTES:
                raise ModelError(f"the provider sent a response of more than {MAX_RESPONSE_BYTES >> 20} MiB")
            decoder.feed(parser.feed(arrived))
            yield decoder.drain()
            if decoder.completed:
                return
        if (kind := response.header("content-type") or "").startswith(("text/html", "application/json")):
            raise ModelError(f"the provider answered with {kind} and no events: check `base_url` and `wire_api`")
        decoder.end()
        yield decoder.drain()
    except HttpError as error:
        raise failures.disconnected(str(error)) from None
    except ModelError:
        yield decoder.drain()
        raise
