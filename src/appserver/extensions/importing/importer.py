"""Finds what can be imported, and imports what the client chose."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.extensions.documents import Json
from appserver.extensions.importing import files, plugins, sessions, settings
from appserver.extensions.importing.creating import create
from appserver.extensions.importing.history import record
from appserver.extensions.importing.place import Creation, Place, Plan, Step
from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.protocol.agent_import import (
        ExternalAgentConfigDetectParams,
        ExternalAgentConfigImportParams,
        ExternalAgentConfigImportTypeResult,
        ExternalAgentConfigMigrationItem,
        ExternalAgentConfigMigrationItemType,
    )
    from appserver.runtime.app import App


class Kind(NamedTuple):
    plan: Callable[[Place], Plan]
    # The list in `details` that names its steps.
    field: str | None = None


_KINDS: dict[ExternalAgentConfigMigrationItemType, Kind] = {
    "CONFIG": Kind(settings.settings),
    "MCP_SERVER_CONFIG": Kind(settings.mcp_servers, "mcpServers"),
    "HOOKS": Kind(files.hooks, "hooks"),
    "SKILLS": Kind(files.skills, "skills"),
    "COMMANDS": Kind(files.commands, "commands"),
    "SUBAGENTS": Kind(files.subagents, "subagents"),
    "AGENTS_MD": Kind(files.instructions),
    "PLUGINS": Kind(plugins.plugins, "plugins"),
}
_FIELDS = ("plugins", "skills", "sessions", "mcpServers", "hooks", "subagents", "commands")
# These fetch or read much, so they run after the answer.
_SLOW = ("PLUGINS", "SESSIONS")


def _check_source(given: str | None) -> None:
    if (given or "").lower() == "cursor":
        raise RpcError("importing from Cursor is not supported; only Claude Code's files are read")


def detect(app: App, params: ExternalAgentConfigDetectParams) -> list[ExternalAgentConfigMigrationItem]:
    """Blocks. A file that cannot be read hides only what depends on it."""
    _check_source(params.get("migrationSource"))
    days, limit = params.get("maxSessionAgeDays"), params.get("maxSessions")
    recent = Kind(
        lambda place: sessions.recent(place, 30 if days is None else days, 50 if limit is None else limit), "sessions"
    )
    places: dict[str | None, Place] = {None: Place(app, None)} if params.get("includeHome") else {}
    asked = (Place(app, cwd) for cwd in params.get("cwds") or () if os.path.isdir(cwd))
    items: list[Any] = []
    for cwd, place in {**places, **{p.repository: p for p in asked if p.root != p.user}}.items():
        for item_type, kind in [*_KINDS.items(), *([] if cwd else [("SESSIONS", recent)])]:
            try:
                plan = kind.plan(place)
            except (RpcError, OSError) as error:
                log.warning("cannot tell what to import", kind=item_type, error=str(error))
                continue
            if plan.steps:
                details = _details(kind.field, plan.steps) if kind.field else None
                items.append({"itemType": item_type, "description": plan.description, "cwd": cwd, "details": details})
    return items


def _details(field: str, steps: list[Step]) -> Json:
    entries = [step.detail for step in steps if step.detail]
    if field == "plugins":
        names: dict[str, list[str]] = {}
        for entry in entries:
            names.setdefault(entry["marketplaceName"], []).extend(entry["pluginNames"])
        entries = [{"marketplaceName": name, "pluginNames": each} for name, each in sorted(names.items())]
    return {name: entries if name == field else [] for name in _FIELDS}


def _chosen(place: Place, item: ExternalAgentConfigMigrationItem) -> list[Step]:
    """Planned afresh: the client only picks among what is there to import now."""
    details: Json = dict(item.get("details") or {})
    if item["itemType"] == "SESSIONS":
        return [sessions.step(place, session) for session in details.get("sessions", ())]
    if not (kind := _KINDS.get(item["itemType"])):
        raise RpcError(f"{item['itemType']} cannot be imported")
    steps = kind.plan(place).steps
    if kind.field == "plugins":
        names = {
            f"{name}@{each['marketplaceName']}" for each in details.get("plugins", ()) for name in each["pluginNames"]
        }
    elif kind.field and details:
        names = {each["name"] for each in details.get(kind.field, ())}
    else:
        return steps
    return [step for step in steps if step.source in names]


class Import:
    def __init__(self, app: App, params: ExternalAgentConfigImportParams) -> None:
        _check_source(params.get("migrationSource"))
        self.id, self._app, self._params = new_id(), app, params
        self._results: list[ExternalAgentConfigImportTypeResult] = []

    async def begin(self) -> None:
        for item in self._params["migrationItems"]:
            if item["itemType"] not in _SLOW:
                self._results.append(await self._run(item))

    async def finish(self) -> None:
        for result in self._results:
            self._notify("progress", [result])
        for item in self._params["migrationItems"]:
            if item["itemType"] in _SLOW:
                self._results.append(await self._run(item))
                self._notify("progress", self._results[-1:])
        by_type: dict[str, ExternalAgentConfigImportTypeResult] = {}
        for result in self._results:
            merged = by_type.setdefault(result["itemType"], {**result, "successes": [], "failures": []})
            merged["successes"] += result["successes"]
            merged["failures"] += result["failures"]
        try:
            await record(self._app, self.id, self._params.get("providerId"), self._results)
        finally:
            self._notify("completed", list(by_type.values()))

    def _notify(self, event: str, results: list[ExternalAgentConfigImportTypeResult]) -> None:
        self._app.broadcast(f"externalAgentConfig/import/{event}", {"importId": self.id, "itemTypeResults": results})

    async def _run(self, item: ExternalAgentConfigMigrationItem) -> ExternalAgentConfigImportTypeResult:
        item_type, cwd = item["itemType"], item.get("cwd")
        result: ExternalAgentConfigImportTypeResult = {"itemType": item_type, "successes": [], "failures": []}

        def fail(source: str | None, error: Exception) -> None:
            result["failures"].append(
                {
                    "itemType": item_type,
                    "errorType": "external_agent_config_import_error",
                    "subErrorType": None,
                    "failureStage": "import_request_failed",
                    "message": str(error).encode(errors="replace").decode(),
                    "cwd": cwd,
                    "source": source,
                }
            )

        try:
            place = Place(self._app, None if item_type == "SESSIONS" else cwd)
            steps, created = await asyncio.to_thread(_begun, place, item)
        except (RpcError, OSError) as error:
            fail(None, error)
            return result
        for step, outcome in zip(steps, await _outcomes(steps, iter(created)), strict=True):
            if isinstance(outcome, Exception):
                fail(step.source, outcome)
            else:
                title = (step.detail or {}).get("title")
                result["successes"].append(
                    {"itemType": item_type, "cwd": cwd, "source": step.source, "target": outcome, "title": title}
                )
        return result


def _begun(place: Place, item: ExternalAgentConfigMigrationItem) -> tuple[list[Step], list[str | Exception]]:
    """Blocks. The item's steps, and the outcomes of those that are creations."""
    steps = _chosen(place, item)
    creations = [step.work for step in steps if isinstance(step.work, Creation)]
    return steps, create(place, creations) if creations else []


async def _outcomes(steps: list[Step], created: Iterator[str | Exception]) -> list[str | Exception]:
    outcomes: list[str | Exception] = []
    for step in steps:
        try:
            outcomes.append(next(created) if isinstance(step.work, Creation) else await step.work())
        except (RpcError, OSError) as error:
            outcomes.append(error)
    return outcomes
