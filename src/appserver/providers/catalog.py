"""Each provider's models. A list is asked for in the background and kept, so that nobody waits on a provider."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from typing import TYPE_CHECKING, Any

import orjson

from appserver.protocol.errors import RpcError
from appserver.providers.conversation import ModelError
from appserver.providers.endpoint import locate
from appserver.providers.known_models import OPENAI_MODELS, ModelInfo
from appserver.runtime import files
from appserver.runtime.files import open_regular, open_small
from appserver.runtime.http import Http, HttpError
from appserver.version import CODEX_VERSION

if TYPE_CHECKING:
    from appserver.providers.provider import Provider
    from appserver.runtime.app import App

FRESH_SECONDS = 300
RETRY_SECONDS = 10
# Only a provider that has never answered is waited for, and only this long.
FIRST_WAIT_SECONDS = 0.3
MAX_LIST_BYTES = 16 << 20
_VERSION = 1

Models = dict[str, ModelInfo]


class Catalog:
    def __init__(self, app: App) -> None:
        self._app = app
        self._path = os.path.join(app.home, "appserver", "models.json")
        self._lists = self._load()
        self._due: dict[str, float] = {}
        self._first: dict[str, asyncio.Task[None]] = {}
        self._file: tuple[object, Models] | None = None

    def known(self, provider: Provider) -> Models:
        if path := provider.config.get("model_catalog_json"):
            return self._read_file(os.path.join(self._app.home, os.path.expanduser(path)))
        return self._lists.get(_key(provider)) or (OPENAI_MODELS if provider.is_openai else {})

    async def list(self, provider: Provider) -> Models:
        key = _key(provider)
        askable = provider.wire_api != "embedded" and not provider.config.get("model_catalog_json")
        if askable and self._due.get(key, 0) <= time.monotonic():
            first = key not in self._due and not self.known(provider)
            self._due[key] = time.monotonic() + FRESH_SECONDS
            refresh = self._app.spawn(self._refresh(provider, key))
            if first:
                self._first[key] = self._app.spawn(_briefly(refresh))
        if (waiting := self._first.get(key)) and not waiting.done():
            await asyncio.wait([waiting])
        return self.known(provider)

    async def _refresh(self, provider: Provider, key: str) -> None:
        try:
            models = await _ask(provider)
        except (HttpError, ModelError, RpcError, ValueError, LookupError, TypeError, AttributeError):
            self._due[key] = time.monotonic() + RETRY_SECONDS
            return
        # For OpenAI, an empty list drops that of a plan which the user has left.
        if (models or provider.is_openai) and models != self._lists.get(key, {}):
            self._lists[key] = models
            lists = {name: [each._asdict() for each in kept.values()] for name, kept in self._lists.items()}
            with contextlib.suppress(OSError):
                stored = orjson.dumps({"version": _VERSION, "lists": lists})
                files.make_private_dirs(os.path.dirname(self._path))
                await asyncio.to_thread(files.write_atomically, self._path, stored, private=True)

    def _load(self) -> dict[str, Models]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            with open(self._path, "rb", opener=open_regular) as file:
                stored = orjson.loads(file.read())
            if stored["version"] == _VERSION:
                return {
                    key: {each["id"]: ModelInfo(**each | {"efforts": tuple(each["efforts"])}) for each in models}
                    for key, models in stored["lists"].items()
                }
        return {}

    def _read_file(self, path: str) -> Models:
        version = (path, files.stamp(path))
        if not self._file or self._file[0] != version:
            try:
                with open(path, encoding="utf-8-sig", opener=open_small) as file:
                    self._file = version, _parse(orjson.loads(file.read()))
            except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                raise RpcError(f"failed to load configuration: model_catalog_json {path}: {error!r}") from None
        return self._file[1]


async def _briefly(task: asyncio.Task[None]) -> None:
    await asyncio.wait([task], timeout=FIRST_WAIT_SECONDS)


def _key(provider: Provider) -> str:
    # A URL may hold a password, and the key is stored.
    return f"{provider.source} {provider.table.get('base_url', '').rpartition('@')[2]}"


async def _ask(provider: Provider) -> Models:
    endpoint = await locate(provider)
    query = {"limit": "1000"} if provider.wire_api == "anthropic" else {}
    if provider.is_openai:
        # The public API lists every kind of model and describes none. A ChatGPT plan has a list of its own.
        if not (endpoint.authorization and endpoint.authorization.base_url):
            return {}
        query = {"client_version": CODEX_VERSION}
    url = endpoint.url("/models", **query)
    reply = await provider.app.get(Http).fetch("GET", url, endpoint.headers, limit=MAX_LIST_BYTES)
    if not reply.ok:
        raise HttpError(f"status {reply.status}")
    return await asyncio.to_thread(lambda: _parse(reply.json()))


def _parse(listing: Any) -> Models:
    if "data" in listing:
        models = [_from_api(entry) for entry in listing["data"]]
    else:
        models = [_from_codex(entry) for entry in sorted(listing["models"], key=lambda each: each.get("priority", 0))]
    return {model.id: model for model in models}


def _from_api(entry: Any) -> ModelInfo:
    """An entry of OpenAI's list, with what Anthropic, OpenRouter, vLLM and llama.cpp add to it."""
    if known := OPENAI_MODELS.get(entry["id"]):
        return known
    windows = (entry.get(field) for field in ("max_input_tokens", "context_length", "max_model_len"))
    abilities = entry.get("capabilities") if isinstance(entry.get("capabilities"), dict) else {}
    levels = abilities.get("effort") or {}
    return ModelInfo(
        str(entry["id"]),
        str(entry.get("display_name") or entry.get("name") or ""),
        str(entry.get("description") or "")[:300],
        context_window=_count(next(filter(None, windows), (entry.get("meta") or {}).get("n_ctx"))),
        max_output_tokens=_count(entry.get("max_tokens")),
        efforts=tuple(name for name, level in levels.items() if isinstance(level, dict) and level.get("supported")),
        images="image" in ((entry.get("architecture") or {}).get("input_modalities") or ["image"]),
    )


def _from_codex(entry: Any) -> ModelInfo:
    return ModelInfo(
        str(entry["slug"]),
        str(entry.get("display_name") or ""),
        str(entry.get("description") or ""),
        context_window=_count(entry.get("context_window")),
        efforts=tuple(str(level["effort"]) for level in entry.get("supported_reasoning_levels") or ()),
        default_effort=entry.get("default_reasoning_level"),
        images="image" in (entry.get("input_modalities") or ["image"]),
        fast=any(tier["id"] == "priority" for tier in entry.get("service_tiers") or ()),
        hidden=str(entry.get("visibility") or "").strip().lower() in ("hide", "none"),
        upgrade=(entry.get("upgrade") or {}).get("model"),
    )


def _count(value: Any) -> int | None:
    count = int(value or 0)
    return count if 0 < count < 1 << 53 else None
