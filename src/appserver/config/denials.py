"""Turns rules about reading into the paths that a sandbox hides. This looks at the disk."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from collections.abc import Iterator

# The sandbox supplies its own.
_ALWAYS_THERE = {"/dev", "/proc"}


def denied_paths(entries: dict[str, str], required: list[str], max_depth: int | None) -> tuple[set[str], set[str]]:
    """`entries` give the access to paths and patterns, and the nearest one decides. `required` has no exceptions."""
    opened = {os.path.realpath(path) for path, access in entries.items() if access != "deny"}
    patterns = [path for path, access in entries.items() if access == "deny" and path != "/"]
    hidden = {os.path.realpath(path) for pattern in patterns for path in _expand(pattern, max_depth)}
    if "/" not in opened:
        # The root itself stays, with its links: each is as readable as what it leads to.
        hidden |= {entry.path for entry in _names("/") if not entry.is_symlink()} - opened - _ALWAYS_THERE
    fixed = {os.path.realpath(path) for pattern in required for path in _expand(pattern, None)}
    inside = tuple(f"{path.rstrip('/')}/" for path in fixed)
    return hidden | fixed, {path for path in opened - hidden if not f"{path}/".startswith(inside)}


def _names(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        return list(listing)
    return []


def _expand(pattern: str, max_depth: int | None) -> Iterator[str]:
    if not (wildcard := re.search(r"[*?\[]", pattern)):
        return iter([pattern])
    folder = pattern[: wildcard.start()].rpartition("/")[0]
    steps = pattern[len(folder) + 1 :].removesuffix("/**").split("/")
    found = _walk(folder or "/", steps, 4096 if max_depth is None else max_depth)
    # Brackets may be part of a real name.
    return iter([pattern, *found]) if os.path.lexists(pattern) else found


def _walk(folder: str, steps: list[str], depth: int) -> Iterator[str]:
    if depth <= 0:
        return
    anywhere = steps[0] == "**" and len(steps) > 1
    first, *rest = steps[1:] if anywhere else steps
    for entry in _names(folder):
        if fnmatch.fnmatchcase(entry.name, first):
            yield from _walk(entry.path, rest, depth - 1) if rest else [entry.path]
        if anywhere and entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, steps, depth - 1)
