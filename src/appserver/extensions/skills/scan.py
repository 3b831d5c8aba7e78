"""Finds the skills below one folder. All of this blocks."""

from __future__ import annotations

import os
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from appserver.extensions.documents import all_unchanged, is_inside
from appserver.extensions.plugins.manifest import MANIFESTS, load_manifest
from appserver.extensions.skills.skill import EXTRAS_FILE, SKILL_FILE, Skill, SkillRoot, read_skill
from appserver.runtime.files import Stamp, stamp

if TYPE_CHECKING:
    from appserver.protocol.skills import SkillErrorInfo

MAX_DEPTH = 6
MAX_FOLDERS = 20_000
_PLUGIN_MARKS = frozenset(name.partition("/")[0] for name in MANIFESTS)


class Scan(NamedTuple):
    skills: list[Skill]
    errors: list[SkillErrorInfo]
    # Of all that was read: the root first, then the files, which say whether a skill changed, and the folders.
    root_stamp: Stamp
    files: dict[str, Stamp]
    folders: dict[str, Stamp]

    def is_current(self) -> bool:
        return all_unchanged((self.files, self.folders))


def scan(root: SkillRoot) -> Scan:
    found = Scan([], [], stamp(root.path), {}, {})
    found.folders[root.path] = found.root_stamp
    start = os.path.realpath(root.path)
    waiting = deque([(start, 0, root.namespace or _namespace_above(start))] if found.root_stamp else [])
    visited = {start}
    while waiting:
        folder, depth, namespace = waiting.popleft()
        found.folders[folder] = stamp(folder)
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            found.errors.append({"path": folder, "message": f"failed to read folder: {error.strerror}"})
            continue
        if not root.namespace and not _PLUGIN_MARKS.isdisjoint(entries):
            namespace = _namespace(folder) or namespace
        if (file := entries.pop(SKILL_FILE, None)) and (path := _follow(file, root)):
            _add(found, path, root, namespace, "agents" in entries or file.is_symlink())
        for name, entry in entries.items() if depth < MAX_DEPTH else ():
            linked = entry.is_symlink()
            if name[0] == "." or not (os.path.isdir(entry) if linked else entry.is_dir()):
                continue
            if (below := _follow(entry, root)) and below not in visited:
                if len(visited) >= MAX_FOLDERS:
                    found.errors.append({"path": start, "message": f"stopped looking after {MAX_FOLDERS} folders"})
                    return found
                visited.add(below)
                outer = _namespace_above(below) if linked and not root.namespace else namespace
                waiting.append((below, depth + 1, outer))
    return found


def _follow(entry: os.DirEntry[str], root: SkillRoot) -> str | None:
    path = entry.path
    if entry.is_symlink():
        path = os.path.realpath(path)
        if root.plugin_root and not is_inside(path, root.plugin_root):
            return None
    # JSON cannot carry a name that is not UTF-8.
    return path if path.isascii() or path.encode(errors="ignore").decode() == path else None


def _add(found: Scan, path: str, root: SkillRoot, namespace: str | None, has_extras: bool) -> None:
    found.files[path] = stamp(path)
    if has_extras:
        extras = f"{os.path.dirname(path)}/{EXTRAS_FILE}"
        found.files[extras] = stamp(extras)
    try:
        if skill := read_skill(path, root, namespace, has_extras):
            found.skills.append(skill)
    except OSError as error:
        found.errors.append({"path": path, "message": f"failed to read file: {error.strerror}"})
    except ValueError as error:
        found.errors.append({"path": path, "message": str(error)})


def _namespace(folder: str) -> str | None:
    try:
        manifest = load_manifest(folder)
    except ValueError:
        return None
    return manifest.name if manifest else None


def _namespace_above(folder: str) -> str | None:
    """Skills inside a plugin's folder bear its name, also when it is not installed."""
    while (folder := os.path.dirname(folder)) != "/":
        if name := _namespace(folder):
            return name
    return None
