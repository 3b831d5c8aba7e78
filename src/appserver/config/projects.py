"""A project's `.codex` folders, and whether the user trusts them."""

from __future__ import annotations

import os
from typing import NamedTuple

from appserver.config.tables import Table, lookup
from appserver.runtime.files import is_present, open_regular

# A repository does not choose where credentials go, what runs after a turn, or whom the user trusts.
USER_ONLY_KEYS = {
    *("openai_base_url", "chatgpt_base_url", "model_provider", "model_providers", "notify", "otel", "feedback"),
    *("experimental_realtime_ws_base_url", "experimental_realtime_webrtc_call_base_url", "apps_mcp_product_sku"),
    *("profile", "profiles", "projects", "project_root_markers"),
}


class Folder(NamedTuple):
    path: str
    trusted: bool


class Project(NamedTuple):
    root: str
    # The user's word on the working folder: "trusted", "untrusted", or None when there is none.
    trust: str | None
    # From the root down to the working folder.
    folders: tuple[Folder, ...]


def find_project(cwd: str, values: Table, home: str) -> Project:
    """`values` must come from no project."""
    line = down_from_root(cwd, values)
    projects = values.get("projects", {})
    # Resolving links is most of the cost, and few paths have any.
    linked = bool(projects) and os.path.realpath(cwd) != cwd

    def trust(folder: str) -> str | None:
        return _trust(projects, folder) or (_trust(projects, os.path.realpath(folder)) if linked else None)

    inherited = trust(line[0]) or (_trust(projects, _main_checkout(line[0])) if projects else None)
    folders = tuple(
        Folder(path, (trust(folder) or inherited) == "trusted")
        for folder in line
        if os.path.isdir(path := os.path.join(folder, ".codex"))
        and is_present(path)
        and os.path.realpath(path) != os.path.realpath(home)
    )
    return Project(line[0], trust(cwd) or inherited, folders)


def down_from_root(cwd: str, values: Table) -> list[str]:
    """The folders from the project's root to `cwd`."""
    line, markers = [cwd], values.get("project_root_markers", [".git"])
    while not any(is_present(f"{line[-1]}/{marker}") for marker in markers):
        if (parent := os.path.dirname(line[-1])) == line[-1]:
            return [cwd]
        line.append(parent)
    return line[::-1]


def _trust(projects: Table, folder: str | None) -> str | None:
    entry = folder and (projects.get(folder) or projects.get(f"{folder}/"))
    level: str | None = lookup(entry, ("trust_level",))
    return level


def _main_checkout(root: str) -> str | None:
    """The repository that `root` is a linked worktree of."""
    link = os.path.join(root, ".git")
    named = _first_line(link)
    if not named.startswith("gitdir:"):
        return None
    private = os.path.realpath(os.path.join(root, named.removeprefix("gitdir:").strip()))
    repository, separator, _ = private.rpartition("/.git/worktrees/")
    # Any download can claim to be a worktree of a trusted repository, so the repository must say so too.
    backlink = os.path.realpath(os.path.join(private, _first_line(os.path.join(private, "gitdir"))))
    return repository if separator and backlink == os.path.join(os.path.realpath(root), ".git") else None


def _first_line(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, "rb", opener=open_regular) as file:
        return os.fsdecode(file.readline(4096).replace(b"\0", b"")).strip()
