"""Offers the tools of the account's connected apps to the model, one namespace for each app."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability, Section
from appserver.agent.tool import Tool
from appserver.extensions.apps.calls import call_app_tool
from appserver.extensions.apps.files import with_paths_for_files
from appserver.extensions.apps.hosted import Catalog
from appserver.extensions.apps.tool import AppTool, slug
from appserver.extensions.mcp.approval import hint
from appserver.extensions.mcp.capability import function_of, is_for_model
from appserver.extensions.mcp.naming import namespaces, tool_names
from appserver.extensions.mcp.pool import Servers, grace_seconds
from appserver.extensions.mcp.spec import APPS_SERVER

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.extensions.mcp.server import Server

_INSTRUCTIONS = (
    "The user has connected the apps below. A message may point to one with a link to `app://<id>`; otherwise use one "
    "when the task calls for it. Reach an app through the tools of its namespace, and not through MCP resources.\n"
)


class AppTools(Capability):
    _has_waited = False

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        if not turn.config.get("include_apps_instructions", default=True):
            return ()
        apps = (await self._offered(turn))[1]
        lines = [f"- {tools[0].app_name or 'App'} (app://{tools[0].app_id}): {name}" for name, tools in apps.items()]
        return [Section("apps_instructions", "developer", _INSTRUCTIONS + "\n".join(lines))] if lines else ()

    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        server, apps = await self._offered(turn)
        return [tool for name, tools in apps.items() for tool in _offer(turn, server, name, tools)] if server else ()

    async def _offered(self, turn: TurnRun) -> tuple[Server | None, dict[str, list[AppTool]]]:
        """The tools by namespace. Only an account whose tools were never listed is waited for, and only once."""
        server, config = self.thread.get(Servers).sync().get(APPS_SERVER), turn.config
        if not server or not server.spec.hosted:
            return None, {}
        catalog, account = turn.app.get(Catalog), server.spec.revision
        if server.status == "notStarted" and not catalog.is_fresh(account):
            server.start()
        if catalog.tools(account) is None and not self._has_waited:
            self._has_waited = True
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(server.settled.wait(), grace_seconds(config))
        apps: dict[str, list[AppTool]] = {}
        for tool in catalog.tools(account) or ():
            if is_for_model(tool.listed) and tool.is_enabled(config) and _surface(turn, tool.app_id):
                apps.setdefault(tool.app_id, []).append(tool)
        labels = _distinct({app_id: slug(tools[0].app_name or app_id, "_") for app_id, tools in apps.items()})
        names = namespaces(f"{APPS_SERVER}__{label}" for label in labels)
        return server, dict(zip(names.values(), apps.values(), strict=True))


def _surface(turn: TurnRun, app_id: str) -> str | None:
    """As in Codex, a model that is trained to search for tools has to find them."""
    surfaces = ("deferred", "direct") if turn.provider.has_tool_search(turn.settings.model) else ("direct",)
    omitted = turn.config.get("apps", app_id, "omit_tools_from", default=())
    return next((surface for surface in surfaces if surface not in omitted), None)


def _distinct(short_names: dict[str, str]) -> list[str]:
    """Each short name, or its key where it would be ambiguous."""
    counts = Counter(short_names.values())
    return [key if counts[short] > 1 or short in short_names else short for key, short in short_names.items()]


def _short_name(tool: AppTool) -> str:
    name = slug(tool.name, "_")
    shortened = (name.removeprefix(slug(prefix, "_")) for prefix in (tool.app_name, tool.app_id) if prefix)
    return next((short for short in shortened if short and short != name), name)


def _offer(turn: TurnRun, server: Server, namespace: str, tools: list[AppTool]) -> Iterator[Tool]:
    names = tool_names(namespace, _distinct({tool.name: _short_name(tool) for tool in tools}))
    about = tools[0].app_description or f"Tools of the app {tools[0].app_name or tools[0].app_id}."
    deferred = _surface(turn, tools[0].app_id) == "deferred"
    for tool, name in zip(tools, names.values(), strict=True):
        function, parallel = function_of(name, with_paths_for_files(tool.listed)), hint(tool.listed, "readOnlyHint")
        yield Tool(function, partial(call_app_tool, server, tool), bool(parallel), namespace, about, deferred)
