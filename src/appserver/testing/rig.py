"""A scratch home, a project folder and a scripted model, with servers to run in them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self

from appserver.client.links import APPSERVER, Link, ProcessLink, SocketLink
from appserver.testing.driver import TIMEOUT_SECONDS, Driver
from appserver.testing.model import ScriptedModel
from appserver.testing.replies import respond, text


class Rig:
    def __init__(self, root: Path, command: Sequence[str] = APPSERVER) -> None:
        """Keep `root` out of /tmp, where a workspace-write sandbox may write."""
        self.root, self.command = root, command
        self.home, self.cwd, self.user = root / "home", root / "work", root / "user"
        self.model = ScriptedModel(lambda _: respond(text("ok")))
        self.servers: list[Driver] = []
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        for folder in (self.home, self.cwd, self.user):
            folder.mkdir(parents=True, exist_ok=True)
        await self._stack.enter_async_context(self.model)
        self.configure()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def configure(self, top: str = "", tables: str = "", *, wire_api: str = "responses", retries: int = 0) -> None:
        """Writes config.toml. Bare keys at the start of `tables` belong to the scripted provider."""
        (self.home / "config.toml").write_text(
            f"""model = "scripted"
model_provider = "scripted"
chatgpt_base_url = "{self.model.url}/backend"
check_for_update_on_startup = false
{top}
[analytics]
enabled = false

[model_providers.scripted]
name = "Scripted"
base_url = "{self.model.url}/v1"
wire_api = "{wire_api}"
request_max_retries = {retries}
stream_max_retries = {retries}
{tables}
"""
        )

    @property
    def env(self) -> dict[str, str]:
        """Holds no key of the user's, and sends all but loopback to a dead proxy."""
        inherited = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
        offline = {
            "https_proxy": "http://127.0.0.1:9",
            "http_proxy": "http://127.0.0.1:9",
            "no_proxy": "127.0.0.1,localhost",
        }
        return inherited | offline | {"SHELL": "/bin/bash", "HOME": str(self.user), "CODEX_HOME": str(self.home)}

    async def spawn(
        self, *arguments: str, command: Sequence[str] | None = None, env: Mapping[str, str] | None = None
    ) -> Driver:
        """A server that has not shaken hands."""
        with (self.root / "stderr.log").open("ab") as stderr:
            line = [*(command or self.command), "app-server", *arguments]
            return self._drive(
                await ProcessLink.spawn(line, stderr=stderr, cwd=self.cwd, env={**self.env, **(env or {})})
            )

    def _drive(self, link: Link) -> Driver:
        self.servers.append(driver := Driver(link, str(self.cwd)))
        self._stack.push_async_callback(driver.close)
        return driver

    async def start(
        self,
        *arguments: str,
        command: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        **capabilities: Any,
    ) -> Driver:
        driver = await self.spawn(*arguments, command=command, env=env)
        await driver.initialize(**capabilities)
        return driver

    async def listen(self, *arguments: str, url: str = "ws://127.0.0.1:0") -> Listening:
        """A server on a socket."""
        line = [*self.command, "app-server", "--listen", url, *arguments]
        listening = Listening(await ProcessLink.spawn(line, stderr=asyncio.subprocess.PIPE, cwd=self.cwd, env=self.env))
        self._stack.push_async_callback(listening.stop)
        await listening.start(self.root / "stderr.log")
        return listening

    async def connect(self, url: str, token: str | None = None, **capabilities: Any) -> Driver:
        """One more client of a server that listens."""
        driver = self._drive(await SocketLink.connect(url, token))
        await driver.initialize(**capabilities)
        return driver


class Listening:
    def __init__(self, link: ProcessLink) -> None:
        self._link, self.process = link, link.process
        self.kill = link.kill

    async def start(self, log: Path) -> None:
        announced: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._copying = asyncio.create_task(self._copy(log, announced))
        self.url = await asyncio.wait_for(announced, TIMEOUT_SECONDS)

    async def _copy(self, log: Path, announced: asyncio.Future[str]) -> None:
        assert self.process.stderr
        with log.open("ab", buffering=0) as file:
            async for line in self.process.stderr:
                file.write(line)
                if not announced.done() and (url := line.partition(b"listening on:")[2].strip()):
                    announced.set_result(url.decode())
        if not announced.done():
            announced.set_exception(ConnectionError(f"the server did not start: {log.read_text()[-1000:]}"))

    async def stop(self) -> int | None:
        """Sends SIGTERM, and gives the exit code."""
        with suppress(ProcessLookupError):
            self.process.terminate()
        await self._link.aclose()
        await self._copying
        return self.process.returncode
