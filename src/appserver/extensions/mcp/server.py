"""One MCP server's life: it starts in the background, and starts again on the next use after a crash."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from appserver.extensions.mcp.elicitation import client_extensions, elicit
from appserver.extensions.mcp.sdk import load_sdk
from appserver.extensions.mcp.spec import Disconnected, Json, LoginRequired, McpError, ServerSpec
from appserver.workspace.process import Child, Processes

if TYPE_CHECKING:
    from appserver.extensions.mcp.connection import Connection, Progress
    from appserver.protocol.mcp import McpServerConnectionStatus
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread

MAX_PAGES = 100
MAX_LISTED = 10_000
_GOODBYE_SECONDS = 0.5


def _cause(error: BaseException) -> McpError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error if isinstance(error, McpError) else McpError(str(error) or type(error).__name__)


class Server:
    def __init__(
        self, app: App, spec: ServerSpec, cwd: str, thread: LiveThread | None = None, opener: Peer | None = None
    ) -> None:
        """`opener` is the client that is opening a thread for it."""
        self._openers = [opener] if opener else []
        self.spec, self._app, self._cwd, self._thread = spec, app, cwd, thread
        self.status: McpServerConnectionStatus = "notStarted"
        self.error: McpError | None = None
        self.info: Json = {}
        self.capabilities: Json = {}
        self.instructions = ""
        # Kept after a crash, so that the model can make the call that starts the server again.
        self.tools: list[Json] = []
        self.tool_list_meta: Any = None
        # Clear while the server starts or its tools are being listed.
        self.settled = asyncio.Event()
        # When that began, on the clock of the loop; None until the SDK has loaded.
        self.unsettled_at: float | None = None
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._requests: dict[asyncio.Timeout, float] = {}
        self._questions = 0
        self._closed = self._retired = False

    def start(self) -> None:
        """Does nothing to a server that is running."""
        if self.status not in ("starting", "connected") and not self._closed:
            self.settled.clear()
            self.error = self.unsettled_at = None
            self._report("starting")
            self._task = self._app.spawn(self._run())

    def warm_up(self) -> None:
        """Ahead of its first use."""
        self.start()

    def join(self, thread: LiveThread) -> None:
        """A server that started before its thread did tells the thread's clients what they missed."""
        if not self._thread:
            self._thread, self._openers, status = thread, [], self.status
            self._report("starting")
            self._report(status)

    async def ready(self) -> Connection:
        self.start()
        while self.status == "starting":
            await self.settled.wait()
        if not self._connection:
            raise self.error or McpError(f"MCP server '{self.spec.name}' was stopped")
        return self._connection

    async def call_tool(self, tool: str, arguments: Any, meta: Any, progress: Progress | None = None) -> Json:
        if not self.spec.allows(tool):
            raise McpError(f"tool '{tool}' is disabled for MCP server '{self.spec.name}'")
        params = {"name": tool, "arguments": {} if arguments is None else arguments, "_meta": meta}
        if not isinstance(params["arguments"], dict) or not isinstance(meta, dict):
            raise McpError("MCP tool arguments and _meta must be JSON objects")
        result = await self.request("tools/call", params, progress)
        if not isinstance(result.setdefault("content", []), list):
            raise McpError(f"the result of tool '{tool}' has no list of content")
        return result

    async def read_resource(self, uri: str, meta: Any = None) -> list[Any]:
        match await self.request("resources/read", {"uri": uri} | ({"_meta": meta} if meta else {})):
            case {"contents": list(contents)} if all(isinstance(each, dict) for each in contents):
                return contents
        raise McpError(f"the resource {uri} came without a list of contents")

    async def request(self, method: str, params: Json, progress: Progress | None = None, *, retry: bool = True) -> Json:
        connection = self._connection or await self.ready()
        life, seconds = self._task, self.spec.tool_timeout
        try:
            async with asyncio.timeout(None if self._questions else seconds) as deadline:
                self._requests[deadline] = seconds
                return await connection.request(method, params, progress)
        except TimeoutError:
            raise McpError(f"timed out awaiting {method} after {seconds:g}s") from None
        except Disconnected as error:
            unsent = error.unsent
        finally:
            del self._requests[deadline]
            if self._retired:
                self._wake.set()
        assert life
        # Its task is usually about to end by itself, with the reason.
        if not (await asyncio.wait([life], timeout=0 if unsent and self.spec.url else 4 * _GOODBYE_SECONDS))[0]:
            life.cancel()
            await asyncio.wait([life])
        if unsent and retry:
            return await self.request(method, params, progress, retry=False)
        raise self.error or McpError(f"MCP server '{self.spec.name}' closed the connection")

    async def listing(self, method: str, key: str) -> list[Json]:
        """Every page of resources or their templates."""
        await self.ready()
        return (await _pages(self.request, method, key))[0] if "resources" in self.capabilities else []

    def retire(self) -> None:
        """Ends the server once the calls that are under way have."""
        self._closed = self._retired = True
        self._wake.set()
        if self._task and self.status == "starting":
            asyncio.get_running_loop().call_soon(self._task.cancel)

    async def aclose(self) -> None:
        self._closed = True
        if self._task:
            # A task that is cancelled before its first step never cleans up.
            await asyncio.sleep(0)
            while not self._task.done():
                self._task.cancel()
                await asyncio.wait([self._task], timeout=2 * _GOODBYE_SECONDS)

    @property
    def has_ended(self) -> bool:
        return not self._task or self._task.done()

    async def _run(self) -> None:
        child = None
        try:
            if self.spec.problem:
                raise McpError(f"its configuration is not valid: {self.spec.problem}")
            # The process warms up while the SDK loads.
            child = None if self.spec.url else self._spawn()
            await load_sdk(self._app)
            await self._serve(child)
        except Exception as failure:
            self._fail(_cause(failure))
        finally:
            self._connection = None
            if self.status == "starting":
                self._report("cancelled")
            elif self.status == "connected":
                self.status = "cancelled"
            self.settled.set()
            if child:
                await _end(child)

    def _spawn(self) -> Child:
        table = self.spec.table
        cwd = os.path.join(self._cwd, os.path.expanduser(table.get("cwd", "")))
        argv = [table["command"], *table.get("args", ())]
        return self._app.get(Processes).spawn(argv, cwd=cwd, env=self.spec.environment(), marked=True)

    async def _serve(self, child: Child | None) -> None:
        from appserver.extensions.mcp.connection import connect

        loop, seconds = asyncio.get_running_loop(), self.spec.startup_timeout
        self.unsettled_at = loop.time()
        extensions = client_extensions(self._thread.subscribers if self._thread else self._openers)
        try:
            async with (
                asyncio.timeout(seconds) as deadline,
                connect(self._app, self.spec, child, extensions, self._elicit, self._on_tools_changed) as connection,
            ):
                self.info, self.capabilities, self.instructions = await connection.greet()
                self._wake.clear()
                await self._list_tools(connection)
                deadline.reschedule(None)
                self._connection = connection
                self._report("connected")
                await self._keep_tools_current(connection)
                self._connection = None
        except TimeoutError:
            raise McpError(f"timed out after {seconds:g} seconds; `startup_timeout_sec` sets the limit") from None

    async def _keep_tools_current(self, connection: Connection) -> None:
        while not self._retired or self._requests:
            if not self._wake.is_set():
                self.settled.set()
            await self._wake.wait()
            self._wake.clear()
            if not self._retired:
                with contextlib.suppress(McpError, TimeoutError):
                    async with asyncio.timeout(self.spec.startup_timeout):
                        await self._list_tools(connection)

    def _on_tools_changed(self) -> None:
        if self.settled.is_set():
            self.unsettled_at = asyncio.get_running_loop().time()
            self.settled.clear()
        self._wake.set()

    async def _list_tools(self, connection: Connection) -> None:
        if "tools" in self.capabilities:
            tools, self.tool_list_meta = await _pages(connection.request, "tools/list", "tools")
            self.tools = sorted({tool["name"]: tool for tool in tools}.values(), key=lambda tool: tool["name"])

    async def _elicit(self, params: Json) -> Json:
        """No call times out while the user is thinking."""
        self._count_questions(+1)
        try:
            return await elicit(self._thread, self.spec.name, params)
        finally:
            self._count_questions(-1)

    def _count_questions(self, change: int) -> None:
        self._questions += change
        now = asyncio.get_running_loop().time()
        for deadline, seconds in self._requests.items():
            if not deadline.expired():
                deadline.reschedule(None if self._questions else now + seconds)

    def _fail(self, cause: McpError) -> None:
        if isinstance(cause, LoginRequired):
            self.error = cause
            self._report("authenticationRequired")
        else:
            stage = "failed to start" if self.status == "starting" else "stopped"
            self.error = McpError(f"MCP client for `{self.spec.name}` {stage}: {cause.message}")
            self._report("failed")

    def _report(self, status: McpServerConnectionStatus) -> None:
        self.status = status
        if self._thread:
            expired = isinstance(self.error, LoginRequired) and self.error.expired
            update = {
                "name": self.spec.name,
                "environmentId": None,
                "status": {"connected": "ready", "authenticationRequired": "failed"}.get(status, status),
                "error": self.error and self.error.message,
                "failureReason": "reauthenticationRequired" if expired else None,
            }
            self._thread.notify("mcpServer/startupStatus/updated", update)


async def _end(child: Child) -> None:
    """The end of its input asks a server to exit."""
    try:
        child.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(child.wait(), _GOODBYE_SECONDS)
    finally:
        await child.aclose()


async def _pages(request: Callable[[str, Json], Awaitable[Json]], method: str, key: str) -> tuple[list[Json], Any]:
    """The named entries of every page, and the last page's `_meta`."""
    entries: list[Json] = []
    params: Json = {}
    for _ in range(MAX_PAGES):
        page = await request(method, params)
        listed = page[key] if isinstance(page.get(key), list) else []
        entries += (each for each in listed if isinstance(each, dict) and isinstance(each.get("name"), str))
        if len(entries) > MAX_LISTED:
            break
        if not page.get("nextCursor"):
            return entries, page.get("_meta")
        params = {"cursor": page["nextCursor"]}
    raise McpError(f"{method} goes on past {MAX_PAGES} pages or {MAX_LISTED} entries")
