"""Reaches the Realtime API: by WebSocket alone, or beside a WebRTC call whose media never pass through us."""

from __future__ import annotations

import asyncio
import os
import ssl
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import orjson
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from appserver.agent.realtime.options import RealtimeError
from appserver.providers import failures
from appserver.providers.definitions import default_url
from appserver.providers.endpoint import Endpoint, locate
from appserver.runtime.http import Http, HttpError
from appserver.runtime.trust import with_added_certificates

if TYPE_CHECKING:
    from appserver.providers.provider import Provider

MAX_EVENT_BYTES = 16 << 20


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        # A redirect would carry the provider's headers to another host.
        return exc


async def find(provider: Provider, client: str) -> Endpoint:
    if provider.wire_api not in ("responses", "chat"):
        raise RealtimeError(f"provider `{provider.id}` has no Realtime API")
    endpoint = await locate(provider, client)
    if not (endpoint.authorization and endpoint.authorization.base_url):
        return endpoint
    # A ChatGPT sign-in does not open the public API.
    if not (key := os.environ.get("OPENAI_API_KEY", "").strip()):
        raise RealtimeError("realtime conversation requires API key auth")
    headers = {name: value for name, value in endpoint.headers.items() if name not in endpoint.authorization.headers}
    base_url = provider.table.get("base_url") or default_url(provider.id, provider.table)
    return Endpoint(base_url, endpoint.query, headers | {"authorization": f"Bearer {key}"})


async def place_call(provider: Provider, endpoint: Endpoint, offer: str, session: dict[str, Any]) -> tuple[str, str]:
    """The call's id, and the SDP answer."""
    boundary = os.urandom(16).hex()
    fields = (("sdp", "application/sdp", offer), ("session", "application/json", orjson.dumps(session).decode()))
    body = "".join(
        f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\nContent-Type: {kind}\r\n\r\n{value}\r\n'
        for name, kind, value in fields
    )
    url = _at(endpoint, provider.config.get("experimental_realtime_webrtc_call_base_url")).url("/realtime/calls")
    headers = endpoint.headers | {"content-type": f"multipart/form-data; boundary={boundary}"}
    try:
        reply = await provider.app.get(Http).fetch("POST", url, headers, f"{body}--{boundary}--\r\n".encode(), 1 << 20)
    except HttpError as error:
        raise RealtimeError(f"cannot create the realtime call: {error}") from None
    if not reply.ok:
        raise endpoint.scrub(failures.from_status(reply.status, reply.body, reply.header))
    if not (call_id := (reply.header("location") or "").partition("?")[0].rpartition("/")[2]):
        raise RealtimeError("the realtime call has no id: the answer lacks a Location header")
    return call_id, reply.body.decode(errors="replace")


async def open_socket(provider: Provider, endpoint: Endpoint, query: dict[str, str]) -> ClientConnection:
    headers = dict(endpoint.headers)
    try:
        url = _at(endpoint, provider.config.get("experimental_realtime_ws_base_url")).url("/realtime", **query)
        url = "ws" + url.removeprefix("http") if url.startswith("http") else url
        return await _Connect(
            url,
            ssl=await asyncio.to_thread(_trust) if urlsplit(url).scheme == "wss" else None,
            user_agent_header=headers.pop("user-agent"),
            additional_headers=headers,
            compression=None,
            max_size=MAX_EVENT_BYTES,
            close_timeout=1,
        )
    except InvalidStatus as error:
        refusal = failures.from_status(error.response.status_code, bytes(error.response.body), lambda _: None)
        raise endpoint.scrub(refusal) from None
    except (OSError, ValueError, WebSocketException) as error:
        # The text of the others may repeat the URL or a header, which may hold a secret.
        cause = error if isinstance(error, OSError) else type(error).__name__
        raise RealtimeError(f"cannot connect to the Realtime API: {cause}") from None


def _trust() -> ssl.SSLContext:
    return with_added_certificates(ssl.create_default_context())


def _at(endpoint: Endpoint, configured: str | None) -> Endpoint:
    base_url = (configured or endpoint.base_url).rstrip("/").removesuffix("/realtime")
    return endpoint._replace(base_url=base_url if urlsplit(base_url).path else f"{base_url}/v1")
