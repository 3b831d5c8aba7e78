"""A model that sends each event as an HTTP chunk of its own, as real servers do."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

from appserver.testing import respond, text
from benchmarks.run import Run


@contextlib.asynccontextmanager
async def chunked_model(run: Run, deltas: list[str], gap: float = 0) -> AsyncIterator[None]:
    events = re.findall(rb".+?\n\n", run.rendered(respond(text(*deltas))).body, re.DOTALL)
    chunks = [b"%x\r\n%s\r\n" % (len(event), event) for event in [*events, b""]]

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                if not (length := re.search(rb"(?i)content-length: (\d+)", head)):
                    return
                await reader.readexactly(int(length[1]))
                writer.write(
                    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                )
                for part in chunks if gap else [b"".join(chunks)]:
                    writer.write(part)
                    await asyncio.sleep(gap)

    with contextlib.closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as listener:
        run.rig.model.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        run.configure()
        yield
