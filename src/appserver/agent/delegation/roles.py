"""Kinds of sub-agent that the user has defined, under `[agents.NAME]` or in `agents/*.toml`."""

from __future__ import annotations

import glob
import os
from typing import TYPE_CHECKING, Any

import tomli

from appserver.runtime import log
from appserver.runtime.files import open_small
from appserver.threads.settings import given

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.threads.settings import Settings

Role = dict[str, Any]


def roles(home: str, config: Config) -> dict[str, Role]:
    found: dict[str, Role] = {}
    for folder in (home, *config.project_dirs):
        for path in sorted(glob.glob(f"{glob.escape(folder)}/agents/**/*.toml", recursive=True)):
            if isinstance((role := _read(path)).get("name"), str):
                found[role["name"]] = role
    for name, table in config.get("agents", default={}).items():
        if isinstance(table, dict):
            file = table.get("config_file")
            found[name] = table | (_read(os.path.join(home, os.path.expanduser(file))) if file else {})
    return found


def cast(settings: Settings, role: Role) -> Settings:
    """A role can narrow the sandbox to read-only, and never widen it."""
    texts = {key: value for key, value in role.items() if isinstance(value, str)}
    changes = given(
        model=texts.get("model"),
        effort=texts.get("model_reasoning_effort"),
        developer_instructions=texts.get("developer_instructions"),
    )
    if texts.get("sandbox_mode") == "read-only" and settings.sandbox["type"] != "readOnly":
        changes["sandbox"] = {"type": "readOnly", "networkAccess": False}
    return settings._replace(**changes)


def _read(path: str) -> Role:
    try:
        with open(path, encoding="utf-8-sig", opener=open_small) as file:
            return tomli.loads(file.read())
    except (OSError, ValueError, RecursionError) as error:
        log.warning("cannot read an agent's role", path=path, cause=str(error))
        return {"unreadable": f"{path}: {error}"}
