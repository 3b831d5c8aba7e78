"""The servers of one thread, kept in step with its configuration."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TYPE_CHECKING

from appserver.agent.roster import has_apps
from appserver.config.document import ConfigError
from appserver.config.store import ConfigStore
from appserver.extensions.mcp.sdk import load_sdk
from appserver.extensions.mcp.server import Server
from appserver.extensions.mcp.spec import McpError, ServerSpec, configured_servers
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

DEFAULT_GRACE_MS = 1000


class Servers:
    # A turn, and the hooks at its end, may use a server until they are over.
    closes_last = True

    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self.running: dict[str, Server] = {}
        self._specs: dict[str, ServerSpec] | None = None
        self._retired: list[Server] = []

    def sync(self) -> dict[str, Server]:
        """Starts what is new or changed, and retires what is gone. It does not wait."""
        thread, before = self._thread, self.running
        try:
            specs = declared_for(thread.app, thread)
        except ConfigError:
            # A file that is saved half edited must not end the turn that is under way.
            if not thread.active_turn_id:
                raise
            return before
        if specs == self._specs:
            return before
        self._specs, running = specs, {}
        for name, spec in specs.items():
            if not spec.enabled:
                continue
            if name in before and before[name].spec.starts_like(spec):
                running[name] = before.pop(name)
                running[name].spec = spec
                running[name].join(thread)
            else:
                running[name] = _server(thread.app, spec, thread.settings.cwd, thread)
                running[name].warm_up()
        for server in before.values():
            server.retire()
        self._retired = [server for server in (*self._retired, *before.values()) if not server.has_ended]
        self.running = running
        return running

    def named(self, name: str) -> Server:
        if server := self.sync().get(name):
            return server
        raise McpError(f"unknown MCP server '{name}'")

    def adopt(self, started: dict[str, Server]) -> None:
        """Empties `started`, unless the thread has servers already."""
        if not self.running:
            self.running = dict(started)
            started.clear()

    async def settle(self, config: Config) -> list[Server]:
        """Gives each server a moment, once, to list its tools. One that takes longer joins a later request."""
        servers = [server for server in self.sync().values() if not server.spec.hosted]
        for server in servers:
            if not server.settled.is_set():
                await load_sdk(self._thread.app)
                since = server.unsettled_at or asyncio.get_running_loop().time()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(since + grace_seconds(config)):
                        await server.settled.wait()
        return servers

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in (*self.running.values(), *self._retired)))


def grace_seconds(config: Config) -> float:
    return float(config.get("mcp_optional_startup_grace_ms", default=DEFAULT_GRACE_MS) / 1000)


def _server(app: App, spec: ServerSpec, cwd: str, thread: LiveThread | None = None) -> Server:
    if spec.hosted:
        from appserver.extensions.apps.hosted import HostedServer

        return HostedServer(app, spec, cwd, thread)
    return Server(app, spec, cwd, thread)


async def await_required(servers: Iterable[Server]) -> None:
    """Raises McpError unless every `required` one is up."""
    required = [server for server in servers if server.spec.is_required]
    outcomes = await asyncio.gather(*(server.ready() for server in required), return_exceptions=True)
    pairs = zip(required, outcomes, strict=True)
    if failures := [f"{server.spec.name}: {error}" for server, error in pairs if isinstance(error, Exception)]:
        raise McpError(f"required MCP servers failed to initialize: {'; '.join(failures)}")


@contextlib.asynccontextmanager
async def started_early(peer: Peer, config: Config, settings: Settings) -> AsyncIterator[Callable[[LiveThread], None]]:
    specs = configured_servers(peer.app, config, settings.disabled_plugin_ids).values()
    started = {spec.name: Server(peer.app, spec, settings.cwd, opener=peer) for spec in specs if spec.is_required}
    try:
        await await_required(started.values())
        yield lambda thread: thread.get(Servers).adopt(started)
    finally:
        await asyncio.gather(*(server.aclose() for server in started.values()))


def configured_for(app: App, thread: LiveThread | None) -> tuple[Config, dict[str, ServerSpec]]:
    config = thread.config() if thread else app.get(ConfigStore).load(app.folder())
    selected = []
    if thread and thread.origin.selected_roots:
        from appserver.extensions.plugins.selected import SelectedPlugins

        selected = thread.get(SelectedPlugins).active(config)
    return config, configured_servers(app, config, thread.settings.disabled_plugin_ids if thread else None, selected)


def declared_for(app: App, thread: LiveThread | None) -> dict[str, ServerSpec]:
    """The configured servers, and that of the account's apps, which wins its name."""
    if thread and not thread.has_mcp:
        return {}
    config, specs = configured_for(app, thread)
    if not has_apps(app, config):
        return specs
    from appserver.extensions.apps.hosted import hosted_spec

    hosted = hosted_spec(app, config)
    return dict(sorted((specs | {hosted.name: hosted}).items()))


@contextlib.asynccontextmanager
async def borrowed(app: App, thread: LiveThread | None, name: str) -> AsyncIterator[Server]:
    """The thread's own server; without a thread, one that lasts as long as the block."""
    if thread:
        yield thread.get(Servers).named(name)
        return
    spec = declared_for(app, None).get(name)
    if not spec or not spec.enabled:
        raise McpError(f"unknown MCP server '{name}'")
    async with contextlib.aclosing(_server(app, spec, app.folder())) as server:
        yield server


def reload_all(app: App, only: str | None = None) -> None:
    """Brings every loaded thread up to date, and gives the servers that are down another try."""
    for thread in app.get(Threads).loaded.values():
        for name, server in thread.get(Servers).sync().items():
            if only in (None, name):
                server.start()
