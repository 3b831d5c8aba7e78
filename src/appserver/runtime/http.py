"""The one module that makes HTTP requests."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import orjson
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import PyreqwestError

if TYPE_CHECKING:
    from pyreqwest.response import Response

    from appserver.runtime.app import App

MAX_BODY_BYTES = 64 << 20
_READ_AHEAD_BYTES = 1 << 18
_BURST_SECONDS = 0.002


class HttpError(Exception):
    """No whole answer arrived. An answer with a failing status is not this error."""


@contextlib.contextmanager
def _as_http_error() -> Iterator[None]:
    task = asyncio.current_task()
    cancellations = task.cancelling() if task else 0
    try:
        yield
    except PyreqwestError as error:
        causes = getattr(error, "details", {}).get("causes") or [{"message": error.message}]
        # The innermost cause says what went wrong; the outer ones repeat the URL, which may hold a secret.
        raise HttpError(causes[-1]["message"]) from None
    except TimeoutError:
        raise HttpError("timed out") from None
    finally:
        # pyreqwest swallows a cancellation that arrives together with its result.
        if task and task.cancelling() > cancellations:
            raise asyncio.CancelledError


class Stream:
    """A response whose body is still arriving."""

    def __init__(self, response: Response, idle_timeout: float) -> None:
        self.status = response.status
        self.header = response.get_header
        self._reader = response.body_reader
        self._idle_timeout = idle_timeout

    async def read(self) -> bytes:
        """The bytes that have arrived, or none at the end."""
        with _as_http_error():
            async with asyncio.timeout(self._idle_timeout):
                while (chunk := await self._reader.read_chunk()) is not None:
                    if len(chunk):
                        return bytes(chunk)
        return b""

    async def bursts(self) -> AsyncGenerator[bytes]:
        """The body, with chunks that come in quick succession joined, since servers send each event as a chunk."""
        # A short body often comes whole, and its reader then stops here.
        yield await self.read()
        arrived, taken, ahead = asyncio.Event(), asyncio.Event(), bytearray()
        reader = asyncio.create_task(self._read_ahead(ahead, arrived, taken))
        try:
            while ahead or not reader.done():
                if not ahead:
                    arrived.clear()
                    with _as_http_error():
                        async with asyncio.timeout(self._idle_timeout):
                            await arrived.wait()
                burst = bytes(ahead)
                ahead.clear()
                taken.set()
                yield burst
                if not reader.done() and len(ahead) < _READ_AHEAD_BYTES:
                    await asyncio.wait([reader], timeout=_BURST_SECONDS)
            if failure := reader.result():
                raise failure
        finally:
            # pyreqwest swallows a cancellation that arrives together with its result.
            while reader.cancel():
                await asyncio.wait([reader], timeout=_BURST_SECONDS)

    async def _read_ahead(self, ahead: bytearray, arrived: asyncio.Event, taken: asyncio.Event) -> HttpError | None:
        try:
            with _as_http_error():
                while (chunk := await self._reader.read_chunk()) is not None:
                    ahead += chunk
                    arrived.set()
                    if len(ahead) >= _READ_AHEAD_BYTES:
                        taken.clear()
                        await taken.wait()
        except HttpError as error:
            return error
        finally:
            arrived.set()
        return None

    async def read_all(self, limit: int = MAX_BODY_BYTES) -> bytes:
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            if len(body) > limit:
                raise HttpError(f"the response is larger than {limit} bytes")
        return bytes(body)


class Reply:
    def __init__(self, stream: Stream, body: bytes) -> None:
        self.status, self.header, self.body = stream.status, stream.header, body
        self.ok = 200 <= stream.status < 300

    def json(self) -> Any:
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            raise HttpError(f"the response (status {self.status}) is not JSON") from None


class Http:
    closes_last = True

    def __init__(self, _app: App) -> None:
        # A redirect would carry headers such as x-api-key to another host.
        builder = ClientBuilder().follow_redirects(False).connect_timeout(timedelta(seconds=30))
        # Reading the system's certificates takes a while, and can go on beside the start of a first turn.
        self._client = asyncio.get_running_loop().run_in_executor(None, builder.build)

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, idle_timeout: float = 30
    ) -> AsyncIterator[Stream]:
        with _as_http_error():
            client = await asyncio.shield(self._client)
            try:
                builder = client.request(method, url).headers(headers).streamed_read_buffer_limit(0)
                request = (builder if body is None else builder.body_bytes(body)).build_streamed()
            except ValueError:
                raise HttpError("the URL or a header is not valid") from None
            async with asyncio.timeout(idle_timeout):
                response = await request.__aenter__()
        try:
            yield Stream(response, idle_timeout)
        finally:
            with _as_http_error():
                await request.__aexit__(None, None, None)

    async def fetch(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, limit: int = MAX_BODY_BYTES
    ) -> Reply:
        async with self.stream(method, url, headers, body) as stream:
            return Reply(stream, await stream.read_all(limit))

    async def aclose(self) -> None:
        await (await self._client).close()
