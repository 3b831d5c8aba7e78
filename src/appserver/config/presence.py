"""Whether any extension of a kind may apply. Asked before each turn, so that unused ones are never imported."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from appserver.config.projects import down_from_root
from appserver.config.store import SYSTEM_FOLDER

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.skills import SkillScope
    from appserver.runtime.app import App


# Under the home: the plugins that a ChatGPT account has installed.
REMOTE_PLUGINS_FILE = "appserver/remote-plugins.json"


class SkillSources:
    def __init__(self, _app: App) -> None:
        self.extra_roots: list[str] = []
        # Once a model has seen skills, it must also be told that they are gone.
        self.shown = False


def skill_folders(app: App, config: Config, cwd: str) -> list[tuple[str, SkillScope]]:
    """Where skills may be, plugins aside. Of two folders that hold the same skill, the earlier counts."""
    project = down_from_root(cwd, config.values)
    own = (f"{app.home}/skills", os.path.expanduser("~/.agents/skills"), *app.get(SkillSources).extra_roots)
    folders: dict[str, SkillScope] = dict.fromkeys(own, "user")
    for folder in reversed(project):
        folders.setdefault(f"{folder}/.codex/skills", "repo")
        folders.setdefault(f"{folder}/.agents/skills", "repo")
    if config.get("skills", "bundled", "enabled", default=True):
        folders[f"{app.home}/skills/.system"] = "system"
    return [*folders.items(), (f"{SYSTEM_FOLDER}/skills", "admin")]


def has_plugins(app: App, config: Config) -> bool:
    named = config.get("plugins") or os.access(f"{app.home}/{REMOTE_PLUGINS_FILE}", os.F_OK)
    return bool(named) and config.feature("plugins")


def hook_files(config: Config) -> list[str]:
    """Where a hooks.json would apply: beside each layer's config.toml."""
    sources = [layer.source for layer in config.layers]
    folders = [os.path.dirname(each["file"]) for each in sources if each["type"] == "user" or each["type"] == "system"]
    return [f"{folder}/hooks.json" for folder in (*folders, *config.project_dirs)]


def has_hooks(app: App, config: Config) -> bool:
    declared = config.get("hooks") or config.requirements.get("hooks") or has_plugins(app, config)
    return config.feature("hooks") and bool(declared or any(map(os.path.exists, hook_files(config))))


def has_skills(app: App, config: Config, cwd: str) -> bool:
    folders = skill_folders(app, config, cwd)
    return (
        app.get(SkillSources).shown or any(os.access(path, os.F_OK) for path, _ in folders) or has_plugins(app, config)
    )


def has_mcp_servers(app: App, config: Config) -> bool:
    return bool(config.get("mcp_servers")) or has_plugins(app, config)
