"""The skills that apply in a folder, kept current by a watch."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from appserver.config.presence import skill_folders
from appserver.extensions.plugins.active import active_plugins
from appserver.extensions.skills import enablement
from appserver.extensions.skills.scan import Scan, scan
from appserver.extensions.skills.skill import Skill, SkillRoot
from appserver.runtime import log
from appserver.runtime.files import stamp

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.plugins.manifest import Manifest
    from appserver.protocol.skills import SkillErrorInfo, SkillMetadata
    from appserver.runtime.app import App

_MAX_ROOTS = 1024
_MAX_SHELVES = 64
_SCOPE_ORDER = {"repo": 0, "user": 1, "system": 2, "admin": 3}


class Shelf(NamedTuple):
    """The same object while nothing changes."""

    skills: list[Skill]
    views: list[SkillMetadata]
    errors: list[SkillErrorInfo]
    scans: list[Scan]
    rules: list[enablement.Rule]


def plugin_roots(plugin_id: str, manifest: Manifest, folders: Iterable[str]) -> list[SkillRoot]:
    return [SkillRoot(folder, "user", plugin_id, manifest.name, manifest.root) for folder in folders]


def shelve(scans: list[Scan], rules: list[enablement.Rule]) -> Shelf:
    by_path = {skill.view["path"]: skill for each in reversed(scans) for skill in each.skills}
    ordered = sorted(by_path.values(), key=lambda s: (_SCOPE_ORDER[s.view["scope"]], s.view["name"], s.view["path"]))
    skills = enablement.apply(ordered, rules)
    errors = {error["path"]: error for each in scans for error in each.errors}
    return Shelf(skills, [skill.view for skill in skills], [errors[path] for path in sorted(errors)], scans, rules)


class SkillLibrary:
    def __init__(self, app: App) -> None:
        self._app = app
        self._scans: dict[SkillRoot, Scan] = {}
        self._shelves: dict[tuple[SkillRoot, ...], Shelf] = {}
        self._watched: set[SkillRoot] = set()
        self._watch: asyncio.Task[None] | None = None
        self._scanning = asyncio.Lock()

    async def shelf(
        self,
        config: Config,
        cwd: str,
        *,
        thorough: bool,
        disabled: Collection[str] | None = None,
        more: Iterable[str] = (),
    ) -> Shelf:
        """Unless `thorough`, this leaves it to the watch to notice changes deep in a folder."""
        roots = [SkillRoot(*folder) for folder in skill_folders(self._app, config, cwd)]
        roots += (SkillRoot(folder, "user") for folder in more)
        plugins = active_plugins(self._app, config, disabled)
        for plugin in plugins:
            roots += plugin_roots(plugin.id, plugin.manifest, plugin.skill_folders)
        doubtful = [root for root in roots if not self._is_settled(root, thorough)]
        fresh = await self._refresh(doubtful) if doubtful else {}
        scans = [fresh.get(root) or self._scans.get(root) or scan(root) for root in roots]
        off = (name for plugin in plugins for name in plugin.disabled_skills)
        rules = [*enablement.rules(config), *(enablement.Rule(("name", name), False) for name in off)]
        shelf = self._shelves.get(key := tuple(roots))
        if not shelf or shelf.scans != scans or shelf.rules != rules:
            if len(self._shelves) >= _MAX_SHELVES:
                self._shelves.clear()
            shelf = self._shelves[key] = shelve(scans, rules)
        return shelf

    def _is_settled(self, root: SkillRoot, thorough: bool) -> bool:
        known = self._scans.get(root)
        if not known or known.root_stamp != stamp(root.path):
            return False
        return not known.root_stamp or (not thorough and (root in self._watched or bool(root.plugin_id)))

    async def _refresh(self, roots: list[SkillRoot]) -> dict[SkillRoot, Scan]:
        def look() -> dict[SkillRoot, Scan]:
            return {root: old if old and old.is_current() else scan(root) for root, old in known.items()}

        async with self._scanning:
            known = {root: self._scans.get(root) for root in roots}
            fresh = await asyncio.to_thread(look)
            self._scans |= fresh
            for root in list(self._scans)[:-_MAX_ROOTS]:
                del self._scans[root]
        if any(old and old.files != fresh[root].files for root, old in known.items()):
            self._app.broadcast("skills/changed", {})
        if any(not old and not root.plugin_id for root, old in known.items()):
            if self._watch:
                self._watch.cancel()
            self._watched = set()
            self._watch = self._app.spawn(self._follow([root for root in self._scans if not root.plugin_id]))
        return fresh

    async def _follow(self, roots: list[SkillRoot]) -> None:
        # The request that brought us here goes first. What changes meanwhile is caught up on below.
        await asyncio.sleep(0.05)
        await asyncio.to_thread(importlib.import_module, "appserver.workspace.watch")
        from appserver.workspace.watch import watch

        try:
            async with watch(self._app, [root.path for root in roots], recursive=True) as changes:
                await self._refresh(roots)
                self._watched = set(roots)
                async for paths in changes:
                    await self._refresh([root for root in roots if any(p.startswith(root.path) for p in paths)])
        except OSError as error:
            self._watched = set()
            log.warning("cannot watch skills for changes", error=str(error))
