"""A client for tests: it keeps every message, and waits only for so long."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from appserver.client.endpoint import Endpoint, Json, result_of, user_input
from appserver.client.links import Link, ProcessLink

TIMEOUT_SECONDS = 30.0


class Driver(Endpoint):
    def __init__(self, link: Link, cwd: str) -> None:
        super().__init__(link)
        self.cwd = cwd
        self.log: list[Any] = []
        self.methods: dict[int, str] = {}
        # Gives the result for a request from the server, or None to leave it open.
        self.answer: Callable[[Json], Json | None] = lambda request: None
        self._arrived = asyncio.Event()

    @property
    def process(self) -> asyncio.subprocess.Process:
        assert isinstance(self.link, ProcessLink), "this driver did not start its server"
        return self.link.process

    async def _take(self, messages: list[Any]) -> None:
        for message in messages:
            self.log.append(message)
            if "id" in message and "method" in message and (result := self.answer(message)) is not None:
                self.reply(message, result)
        self._arrived.set()

    def _ended(self) -> None:
        self._arrived.set()

    def write(self, data: bytes) -> None:
        self.link.write(data)

    def send(self, method: str, params: Any = None) -> int:
        request_id = super().send(method, params)
        self.methods[request_id] = method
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
        return result_of(await self.wait(lambda m: "id" in m and m["id"] == request_id and "method" not in m, since))

    async def request(self, method: str, params: Any = None) -> Any:
        return await self.result(self.send(method, params), len(self.log))

    __call__ = request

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
        return await self._shake_hands("tests", "1", capabilities)

    async def thread(self, **params: Any) -> str:
        defaults = {"cwd": self.cwd, "approvalPolicy": "never", "sandbox": "workspace-write"}
        return str((await self("thread/start", defaults | params))["thread"]["id"])

    async def begin(self, thread: str, prompt: str = "go", **params: Any) -> str:
        """Starts a turn, and gives its id."""
        started = await self("turn/start", {"threadId": thread, "input": user_input(prompt), **params})
        return str(started["turn"]["id"])

    async def turn(self, thread: str, prompt: str = "go", **params: Any) -> Any:
        """Runs a turn to its end, and gives it with every item that completed."""
        since = len(self.log)
        await self.begin(thread, prompt, **params)
        turn = (await self.event("turn/completed", since, threadId=thread))["turn"]
        return turn | {"items": [e["item"] for e in self.events("item/completed", since) if e["turnId"] == turn["id"]]}

    async def kill(self) -> None:
        assert isinstance(self.link, ProcessLink), "this driver did not start its server"
        await self.link.kill()

    async def close(self) -> int | None:
        """Ends the input, reads what is left, and gives the exit code if the server is a subprocess."""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await self.aclose()
        return self.link.process.returncode if isinstance(self.link, ProcessLink) else None
