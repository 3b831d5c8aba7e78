"""Whether any extension of a kind may apply. Asked before each turn, so that unused ones are never imported."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App


def has_plugins(app: App, config: Config) -> bool:
    return config.feature("plugins", True) and bool(config.get("plugins"))


def has_hooks(app: App, config: Config, cwd: str) -> bool:
    files = (f"{app.home}/hooks.json", f"{cwd}/.codex/hooks.json")
    return bool(config.get("hooks")) or has_plugins(app, config) or any(map(os.path.exists, files))


def has_skills(app: App, config: Config, cwd: str) -> bool:
    return has_plugins(app, config) or os.path.isdir(f"{app.home}/skills")


def has_mcp_servers(app: App, config: Config) -> bool:
    return bool(config.get("mcp_servers")) or has_plugins(app, config)
