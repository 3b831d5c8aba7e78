"""The one module that makes HTTP requests.

libcurl runs on the event loop, so each of a stream's many small chunks costs an append and no hop between threads.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
import threading
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    import pycurl

    from appserver.runtime.app import App

MAX_BODY_BYTES = 64 << 20
_READ_AHEAD_BYTES = 1 << 18
# A connection serves the next request only if its body was read to the end, which follows the last event closely.
_LINGER_SECONDS = 1
_CLOSING_SECONDS = 1
# libcurl quotes a proxy's address that it cannot use, password and all.
_QUOTED_PROXY = re.compile(r"(?is)(proxy.*?) (?:in |for )?'.*'")


class HttpError(Exception):
    """No whole answer arrived. An answer with a failing status is not this error."""


class Stream:
    """A response whose body is still arriving."""

    def __init__(self, multi: pycurl.AsyncCurlMulti, curl: pycurl.Curl, idle_timeout: float) -> None:
        import pycurl

        self.status = 0
        self._head: list[str] | None = None
        self._headers: dict[str, str] = {}
        self._ahead = bytearray()
        self._news = asyncio.Event()
        self._curl, self._idle_timeout, self._is_paused = curl, idle_timeout, False
        curl.setopt(pycurl.SOCKOPTFUNCTION, self._connecting)
        curl.setopt(pycurl.PREREQFUNCTION, self._connected)
        curl.setopt(pycurl.HEADERFUNCTION, self._take_header)
        curl.setopt(pycurl.WRITEFUNCTION, self._take_body)
        self._transfer = multi.add_handle(curl)
        self._transfer.add_done_callback(self._end)

    def header(self, name: str) -> str | None:
        return self._headers.get(name)

    async def begin(self) -> None:
        while not self.status:
            if not await self._more():
                raise HttpError("the response has no head")

    async def read(self) -> bytes:
        """All the bytes that have arrived, or none at the end."""
        while not self._ahead:
            if not await self._more():
                return b""
        arrived = bytes(self._ahead)
        self._ahead.clear()
        return arrived

    async def read_all(self, limit: int = MAX_BODY_BYTES) -> bytes:
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            if len(body) > limit:
                raise HttpError(f"the response is larger than {limit / 2**20:g} MiB")
        return bytes(body)

    def drop(self, after: float = 0) -> None:
        if not self._transfer.done():
            self._transfer.get_loop().call_later(after, self._transfer.cancel)

    async def _more(self) -> bool:
        """Waits for something to happen, unless the response has ended."""
        if self._transfer.cancelled():
            raise HttpError("the server is closing")
        if self._transfer.done():
            if failure := self._transfer.exception():
                raise HttpError(_QUOTED_PROXY.sub(r"\1", failure.args[-1]))
            return False
        self._news.clear()
        if self._is_paused:
            self._is_paused = False
            self._curl.unpause()
        try:
            async with asyncio.timeout(self._idle_timeout):
                await self._news.wait()
        except TimeoutError:
            raise HttpError("timed out") from None
        return True

    def _connecting(self, *_socket: object) -> int:
        """libcurl connects anew when a connection that it used again turns out to be closed."""
        self._head = None
        return 0

    def _connected(self, *_addresses: object) -> int:
        self._head = []
        return 0

    def _take_header(self, line: bytes) -> None:
        # A proxy's answer comes before the request is sent, and trailers come after the body.
        if self._head is None or self.status:
            return
        if line := line.strip():
            self._head.append(line.decode(errors="replace"))
            return
        (first, *fields), self._head = self._head, []
        if (status := int(first.split()[1][:3])) >= 200:
            pairs = (field.partition(":") for field in reversed(fields))
            self.status, self._headers = status, {name.lower(): value.strip() for name, _, value in pairs}
            self._news.set()

    def _take_body(self, chunk: bytes) -> int | None:
        if len(self._ahead) >= _READ_AHEAD_BYTES:
            import pycurl

            self._is_paused = True
            return pycurl.WRITEFUNC_PAUSE
        self._ahead += chunk
        self._news.set()
        return None

    def _end(self, transfer: asyncio.Future[pycurl.Curl]) -> None:
        # Marks a failure as seen: nobody may be reading any more.
        _ = transfer.cancelled() or transfer.exception()
        self._curl.close()
        self._news.set()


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
        import pycurl

        self._multi = pycurl.AsyncCurlMulti()

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, idle_timeout: float = 30
    ) -> AsyncIterator[Stream]:
        from appserver.runtime.curl import prepare

        try:
            stream = Stream(self._multi, prepare(method, url.strip(), headers, body), idle_timeout)
        except ValueError as error:
            raise HttpError(str(error)) from None
        try:
            await stream.begin()
            yield stream
        except BaseException:
            stream.drop()
            raise
        stream.drop(after=_LINGER_SECONDS)

    async def fetch(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, limit: int = MAX_BODY_BYTES
    ) -> Reply:
        async with self.stream(method, url, headers, body) as stream:
            return Reply(stream, await stream.read_all(limit))

    async def aclose(self) -> None:
        for transfer in self._multi.futures():
            transfer.cancel()
        await asyncio.sleep(0)
        # libcurl waits for every look-up of a name, even an abandoned one, and pycurl lacks CURLMOPT_QUICK_EXIT.
        closing = threading.Thread(target=asyncio.run, args=[self._multi.aclose()], daemon=True)
        closing.start()
        # The loop stands still meanwhile, since that thread first takes libcurl's sockets off it.
        closing.join(_CLOSING_SECONDS)
