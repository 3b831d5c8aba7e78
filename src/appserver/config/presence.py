"""Whether any extension of a kind may apply. Asked before each turn, so that unused ones are never imported."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App


def has_hooks(app: App, config: Config, cwd: str) -> bool:
    files = (f"{app.home}/hooks.json", f"{cwd}/.codex/hooks.json")
    return bool(config.get("hooks") or config.get("plugins")) or any(map(os.path.exists, files))


def has_skills(app: App, config: Config, cwd: str) -> bool:
    return bool(config.get("plugins")) or os.path.isdir(f"{app.home}/skills")


def has_mcp_servers(app: App, config: Config) -> bool:
    return bool(config.get("mcp_servers") or config.get("plugins"))
