"""Tells the model where it is, and what the user's instruction files say."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability, Section
from appserver.config.projects import down_from_root

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.config.settings import Config

_NAMES = ("AGENTS.override.md", "AGENTS.md")


class Briefing(Capability):
    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        settings, config = turn.settings, turn.config
        developer = settings.developer_instructions or config.get("developer_instructions", default="")
        managed = config.requirements.get("additional_developer_instructions", default="")
        files = instruction_files(self.thread.app.home, settings.cwd, config)
        shell = os.path.basename(os.environ.get("SHELL", "sh"))
        environment = f"<cwd>{settings.cwd}</cwd>\n<shell>{shell}</shell>\n<os>{os.uname().sysname}</os>\n"
        return (
            Section("developer_instructions", "developer", developer),
            Section("managed_instructions", "developer", managed),
            Section("user_instructions", "user", _read(files, config.get("project_doc_max_bytes", default=32 << 10))),
            Section("environment_context", "user", environment + time.strftime("<current_date>%F</current_date>")),
        )


def instruction_files(home: str, cwd: str, config: Config) -> list[str]:
    """The user's own file, then one from each folder between the project's root and `cwd`."""
    names = (*_NAMES, *config.get("project_doc_fallback_filenames", default=()))
    found = [_first(home, _NAMES), *(_first(folder, names) for folder in down_from_root(cwd, config.values))]
    return list(dict.fromkeys(path for path in found if path))


def _first(folder: str, names: Sequence[str]) -> str | None:
    paths = (os.path.join(folder, name) for name in names)
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)


def _read(paths: list[str], budget: int) -> str:
    parts = []
    for path in paths:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(budget)
        budget = max(0, budget - len(text.encode()))
        if text.strip():
            parts.append(f"# From {path}\n\n{text.strip()}")
    return "\n\n".join(parts)
