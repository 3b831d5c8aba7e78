"""An HTTP server on loopback that plays a model, and any other service that a test routes to it."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import orjson

from appserver.testing import vendors


@dataclass
class HttpRequest:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        return orjson.loads(self.body)


@dataclass
class HttpReply:
    body: bytes
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=lambda: {"content-type": "text/event-stream"})
    # After `body` the connection stays open and silent until this gives the rest.
    rest: Callable[[], Awaitable[bytes]] | None = None

    @classmethod
    def of_json(cls, value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> HttpReply:
        return cls(orjson.dumps(value), status, {"content-type": "application/json", **(headers or {})})


Responder = HttpReply | Callable[[HttpRequest], HttpReply | Awaitable[HttpReply]]


class ScriptedModel:
    """Answers each model request with the next scripted reply, or with `default` when none is left."""

    def __init__(self, default: Responder) -> None:
        self.default = default
        self.script: deque[Responder] = deque()
        # Keyed by method and path, as in "GET /v1/models".
        self.routes: dict[str, Responder] = {}
        self.received: list[HttpRequest] = []
        self._connections: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=512)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def will(self, *replies: Responder) -> None:
        self.script += replies

    @property
    def overrides(self) -> list[str]:
        """The `-c` pairs that point a server at this model, without retries."""
        provider = f'name="Scripted", base_url="{self.url}/v1", request_max_retries=0, stream_max_retries=0'
        return ['model="scripted"', 'model_provider="scripted"', f"model_providers.scripted={{{provider}}}"]

    @property
    def requests(self) -> list[Any]:
        """The bodies of the model requests so far."""
        return [request.json for request in self.received if self._is_for_model(request)]

    def tool_outputs(self) -> list[Any]:
        """What the tools gave back, as the latest request shows it."""
        return vendors.tool_outputs(self.requests[-1])

    def _is_for_model(self, request: HttpRequest) -> bool:
        return (
            request.method == "POST" and request.path.startswith("/v1/") and f"POST {request.path}" not in self.routes
        )

    async def _reply_to(self, request: HttpRequest) -> HttpReply:
        self.received.append(request)
        if self._is_for_model(request):
            responder = self.script.popleft() if self.script else self.default
        else:
            responder = self.routes.get(f"{request.method} {request.path}") or HttpReply.of_json({}, 404)
        reply = responder if isinstance(responder, HttpReply) else responder(request)
        return vendors.render(await reply if inspect.isawaitable(reply) else reply, request.path)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        hung_up = (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*hung_up):
            while True:
                reply = await self._reply_to(await _read_request(reader))
                framing = {"connection": "close"} if reply.rest else {"content-length": str(len(reply.body))}
                head = "".join(f"{name}: {value}\r\n" for name, value in {**reply.headers, **framing}.items())
                writer.write(f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + reply.body)
                if reply.rest:
                    writer.write(await reply.rest())
                    return
                await writer.drain()


async def _read_request(reader: asyncio.StreamReader) -> HttpRequest:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    method, target, _ = first.split(" ")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    url = urlsplit(target)
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return HttpRequest(method, url.path, dict(parse_qsl(url.query)), headers, body)
