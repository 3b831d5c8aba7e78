"""Tells the model where it is, and what the user's instruction files say."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability, Section
from appserver.config.projects import down_from_root
from appserver.workspace.sandbox.access import credential_files, visibility

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.config.settings import Config
    from appserver.threads.settings import Settings

MAX_PROJECT_BYTES = 32 << 10
MAX_OWN_BYTES = 1 << 20

_NAMES = ("AGENTS.override.md", "AGENTS.md")


class Briefing(Capability):
    _warned: tuple[str, ...] = ()

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        settings, config = turn.settings, turn.config
        developer = settings.developer_instructions or config.get("developer_instructions", default="")
        managed = config.requirements.get("additional_developer_instructions", default="")
        shows_environment = config.get("include_environment_context", default=True)
        return (
            Section("developer_instructions", "developer", developer),
            Section("managed_instructions", "developer", managed),
            Section("user_instructions", "user", self._instructions(settings, config)),
            Section("environment_context", "user", _environment(settings) if shows_environment else ""),
        )

    def _instructions(self, settings: Settings, config: Config) -> str:
        """The project's files share one budget. The user's own file takes nothing from it."""
        home, budget, parts = self.thread.app.home, _project_budget(config), []
        for path in instruction_files(home, settings, config):
            is_own = os.path.dirname(path) == home
            limit = MAX_OWN_BYTES if is_own else budget
            try:
                with open(path, "rb") as file:
                    data, is_cut = file.read(limit), bool(file.read(1))
            except OSError as error:
                self._warn(f"The model was not given {path}: {error.strerror}")
                continue
            budget -= 0 if is_own else len(data)
            text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
            if "\0" in text:
                self._warn(f"The model was not given {path}: it is not UTF-8 text")
                continue
            if is_cut:
                remedy = "" if is_own else "; see `project_doc_max_bytes`"
                self._warn(f"The model was given only the first {limit} bytes of {path}{remedy}")
                text += "\n\n[The file goes on. Read the rest of it yourself.]"
            if text:
                parts.append(f"# From {path}\n\n{text}")
        return "\n\n".join(parts)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned += (message,)
            self.thread.notify("warning", {"message": message})


def instruction_files(home: str, settings: Settings, config: Config) -> list[str]:
    """The user's own file, then one from each folder between the project's root and the working folder."""
    names = (*_NAMES, *config.get("project_doc_fallback_filenames", default=()))
    reads_project = settings.has_environment and config.trust != "untrusted" and _project_budget(config)
    folders = down_from_root(settings.cwd, config.values) if reads_project else ()
    found = [path for folder in folders if (path := _first(folder, names))]
    if found:
        # A link in a repository must not hand the model what its commands may not read.
        hidden, reopened = config.denials(settings.workspace_roots, settings.permission_profile)
        if any(map(os.path.islink, found)):
            hidden = {*hidden, *credential_files(home)}
        visible = visibility(hidden, reopened)
        found = [path for path in found if visible.mode_in_any_case(os.path.realpath(path)) != "deny"]
    return list(dict.fromkeys(filter(None, (_first(home, _NAMES), *found))))


def _project_budget(config: Config) -> int:
    return max(0, int(config.get("project_doc_max_bytes", default=MAX_PROJECT_BYTES)))


def _first(folder: str, names: Sequence[str]) -> str | None:
    paths = (os.path.join(folder, name) for name in names)
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)


def _environment(settings: Settings) -> str:
    facts = {}
    if settings.has_environment:
        shell = os.path.basename(os.environ.get("SHELL", "sh"))
        facts = {"cwd": settings.cwd, "shell": shell, "os": os.uname().sysname}
        if settings.workspace_roots != [settings.cwd]:
            facts["workspace_roots"] = "\n".join(settings.workspace_roots)
    facts |= {"current_date": time.strftime("%F"), "timezone": time.strftime("%Z")}
    return "\n".join(f"<{name}>{value}</{name}>" for name, value in facts.items())
