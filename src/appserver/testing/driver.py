"""A client for tests: it keeps every message, and waits only for so long."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import orjson

from appserver.protocol.errors import RpcError

Json = dict[str, Any]
TIMEOUT_SECONDS = 30.0


class Driver:
    def __init__(self, process: asyncio.subprocess.Process, cwd: str) -> None:
        self.process, self.cwd = process, cwd
        self.log: list[Any] = []
        self.methods: dict[int, str] = {}
        # Gives the result for a request from the server, or None to leave it open.
        self.answer: Callable[[Json], Json | None] = lambda request: None
        self._ids = itertools.count(1)
        self._arrived = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def _read(self) -> None:
        assert self.process.stdout
        try:
            while (line := await self.process.stdout.readline()).endswith(b"\n"):
                message = orjson.loads(line)
                self.log.append(message)
                if "id" in message and "method" in message and (result := self.answer(message)) is not None:
                    self.reply(message, result)
                self._arrived.set()
        finally:
            self._arrived.set()

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)

    def reply(self, request: Json, result: Any) -> None:
        self.write(orjson.dumps({"id": request["id"], "result": result}) + b"\n")

    def send(self, method: str, params: Any = None) -> int:
        request_id = next(self._ids)
        self.methods[request_id] = method
        message = {"id": request_id, "method": method} | ({} if params is None else {"params": params})
        self.write(orjson.dumps(message) + b"\n")
        return request_id

    async def wait(self, match: Callable[[Any], object], since: int = 0, timeout: float = TIMEOUT_SECONDS) -> Any:
        """The first message from `log[since]` on that matches."""
        deadline = asyncio.get_running_loop().time() + timeout
        while True:
            for message in self.log[since:]:
                if match(message):
                    return message
            since = len(self.log)
            if self._reader.done():
                self._reader.result()
                raise EOFError("the server closed its output")
            self._arrived.clear()
            try:
                async with asyncio.timeout_at(deadline):
                    await self._arrived.wait()
            except TimeoutError:
                raise TimeoutError(f"no such message; the last were {str(self.log[-3:])[:1500]}") from None

    async def result(self, request_id: int, since: int = 0) -> Any:
        response = await self.wait(lambda m: "id" in m and m["id"] == request_id and "method" not in m, since)
        if error := response.get("error"):
            raise RpcError(error["message"], error["code"], error.get("data"))
        return response["result"]

    async def __call__(self, method: str, params: Any = None) -> Any:
        return await self.result(self.send(method, params), len(self.log))

    async def message(self, method: str, since: int = 0, **where: Any) -> Any:
        """The first notification or request of this method whose params have these values."""
        return await self.wait(
            lambda m: "method" in m and m["method"] == method and where.items() <= m["params"].items(), since
        )

    async def event(self, method: str, since: int = 0, **where: Any) -> Any:
        return (await self.message(method, since, **where))["params"]

    def events(self, method: str, since: int = 0) -> list[Any]:
        return [m["params"] for m in self.log[since:] if "method" in m and m["method"] == method]

    async def initialize(self, **capabilities: Any) -> Any:
        params = {
            "clientInfo": {"name": "tests", "version": "1"},
            "capabilities": {"experimentalApi": True, **capabilities},
        }
        result = await self("initialize", params)
        self.write(b'{"method":"initialized"}\n')
        return result

    async def thread(self, **params: Any) -> str:
        defaults = {"cwd": self.cwd, "approvalPolicy": "never", "sandbox": "workspace-write"}
        return str((await self("thread/start", defaults | params))["thread"]["id"])

    async def begin(self, thread: str, prompt: str = "go", **params: Any) -> str:
        """Starts a turn, and gives its id."""
        started = await self("turn/start", {"threadId": thread, "input": [{"type": "text", "text": prompt}], **params})
        return str(started["turn"]["id"])

    async def turn(self, thread: str, prompt: str = "go", **params: Any) -> Any:
        """Runs a turn to its end, and gives it with every item that completed."""
        since = len(self.log)
        await self.begin(thread, prompt, **params)
        turn = (await self.event("turn/completed", since, threadId=thread))["turn"]
        return turn | {"items": [e["item"] for e in self.events("item/completed", since) if e["turnId"] == turn["id"]]}

    async def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def close(self) -> int:
        """Ends the input, reads what is left, and gives the exit code."""
        assert self.process.stdin
        self.process.stdin.close()
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._reader
                return await self.process.wait()
        finally:
            await self.kill()
