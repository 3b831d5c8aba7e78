"""Whether any extension of a kind may apply. Asked before each turn, so that unused ones are never imported."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App


def has_plugins(app: App, config: Config) -> bool:
    return config.feature("plugins", True) and bool(config.get("plugins"))


def hook_files(config: Config) -> list[str]:
    """Where a hooks.json would apply: beside each layer's config.toml."""
    sources = [layer.source for layer in config.layers]
    folders = [os.path.dirname(each["file"]) for each in sources if each["type"] == "user" or each["type"] == "system"]
    return [f"{folder}/hooks.json" for folder in (*folders, *config.project_dirs)]


def has_hooks(app: App, config: Config) -> bool:
    declared = config.get("hooks") or config.requirements.get("hooks") or has_plugins(app, config)
    return config.feature("hooks") and bool(declared or any(map(os.path.exists, hook_files(config))))


def has_skills(app: App, config: Config, cwd: str) -> bool:
    return has_plugins(app, config) or os.path.isdir(f"{app.home}/skills")


def has_mcp_servers(app: App, config: Config) -> bool:
    return bool(config.get("mcp_servers")) or has_plugins(app, config)
