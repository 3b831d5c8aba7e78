"""One round of one workload on one server, with what workloads need in order to time things."""

import asyncio
import contextlib
import os
import random
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import codex_cli_bin

from appserver.client.links import LocalLink
from appserver.runtime.app import App
from appserver.testing import Driver, HttpReply, Rig, vendors

OURS = str(Path(sys.executable).with_name("appserver"))
CODEX = str(codex_cli_bin.bundled_codex_path())

# Every figure is a cost, and its name ends in its unit.
Figures = dict[str, float]


@dataclass
class Run:
    rig: Rig
    # Shared by both sides and all rounds, for inputs that are slow to make.
    inputs: Path
    scale: float
    rng: random.Random
    over: str
    wire_api: str
    pid: int = 0

    @property
    def is_ours(self) -> bool:
        return self.rig.command[0] == OURS

    def configure(self, top: str = "", tables: str = "") -> None:
        self.rig.configure(top, tables, wire_api=self.wire_api)

    async def use_home_with_codex(self) -> None:
        """Leaves Codex's databases and bundled skills there, as in the home of a user who comes from it."""
        self.rig.configure()
        codex = await self.rig.start("-c", "features.plugins=false", command=[CODEX])
        await self.finish(codex, thread := await codex.thread())
        await codex("thread/delete", {"threadId": thread})
        await codex.close()

    def rendered(self, reply: HttpReply) -> HttpReply:
        """Translates a long reply for this API beforehand, so that doing it is not timed."""
        return vendors.render(reply, {"chat": "/chat/completions", "anthropic": "/messages"}.get(self.wire_api, ""))

    def n(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def words(self, count: int) -> list[str]:
        return ["".join(self.rng.choices("aeioubcdfglmnprstvé", k=self.rng.randint(3, 9))) for _ in range(count)]

    def prose(self, count: int) -> str:
        return " ".join(self.words(count))

    @contextlib.asynccontextmanager
    async def server(self, *features: str) -> AsyncIterator[Driver]:
        """Codex has no in-process form, so there it runs over stdio."""
        rig = self.rig
        # With plugins on, Codex syncs a public catalogue as it starts.
        overrides = ["features.plugins=false", *(f"features.{name}=true" for name in features)]
        arguments = [word for override in overrides for word in ("-c", override)]
        async with contextlib.AsyncExitStack() as stack:
            if self.over == "websocket":
                listening = await rig.listen(*arguments)
                stack.push_async_callback(listening.stop)
                server, self.pid = await rig.connect(listening.url), listening.process.pid
            elif self.over == "in-process" and self.is_ours:
                stack.enter_context(mock.patch.dict(os.environ, rig.env, clear=True))
                server, self.pid = Driver(LocalLink(App(overrides=overrides)), str(rig.cwd)), os.getpid()
                await server.initialize()
            else:
                server = await rig.start(*arguments)
                self.pid = server.process.pid
            stack.push_async_callback(server.close)
            yield server
        server.log.clear()

    def mib(self, kind: str = "VmHWM") -> float:
        """The server's peak memory, or with "VmRSS" its present memory."""
        return int(Path(f"/proc/{self.pid}/status").read_text().split(f"{kind}:")[1].split()[0]) / 1024

    async def finish(self, server: Driver, thread: str, prompt: str = "go") -> list[Any]:
        turn = await server.turn(thread, prompt)
        assert turn["status"] == "completed", turn
        self.rig.model.received.clear()
        return list(turn["items"])


async def ms(work: Callable[[], Awaitable[object]], times: int = 1) -> float:
    samples = []
    for _ in range(times):
        start = time.perf_counter()
        await work()
        samples.append((time.perf_counter() - start) * 1e3)
    return statistics.median(samples)


def nth(count: int, match: Callable[[Any], object]) -> Callable[[Any], bool]:
    def is_nth(message: Any) -> bool:
        nonlocal count
        count -= bool(match(message))
        return not count

    return is_nth


async def turns_at_once(server: Driver, threads: list[str]) -> None:
    since = len(server.log)
    for thread in threads:
        server.send("turn/start", {"threadId": thread, "input": [{"type": "text", "text": "go"}]})
    await server.wait(nth(len(threads), lambda message: message.get("method") == "turn/completed"), since, 300)
    assert {event["turn"]["status"] for event in server.events("turn/completed", since)} == {"completed"}


async def run_program(run: Run, *arguments: str, stdin: bytes = b"") -> bytes:
    pipe, rig = asyncio.subprocess.PIPE, run.rig
    process = await asyncio.create_subprocess_exec(
        *rig.command, *arguments, stdin=pipe, stdout=pipe, stderr=pipe, cwd=rig.cwd, env=rig.env
    )
    output, errors = await process.communicate(stdin)
    assert process.returncode == 0, (arguments, errors)
    return output
