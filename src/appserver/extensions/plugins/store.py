"""Puts plugins in the cache and takes them out. A reader sees the old version or the new, whenever we die."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING

import orjson

from appserver.extensions.commands import command_skills
from appserver.extensions.documents import read_object
from appserver.extensions.plugins.layout import UNVERSIONED, PluginId, check_version
from appserver.extensions.plugins.manifest import COMMAND_SKILLS, MANIFESTS, Manifest
from appserver.extensions.plugins.marketplace import checked_manifest
from appserver.extensions.staging import Trash, stage_in, staging, swap_in
from appserver.extensions.trees import copy_tree
from appserver.runtime.files import write_atomically

if TYPE_CHECKING:
    from appserver.runtime.app import App

_REMOTE_MARK = ".codex-remote-plugin-install.json"
_MAX_COMMAND_BYTES = 4000


def plugin_stage(home: str) -> contextlib.AbstractAsyncContextManager[str]:
    return staging(f"{home}/plugins")


async def store(
    home: str,
    plugin_id: PluginId,
    manifest: Manifest,
    version: str | None = None,
    remote_id: str | None = None,
    *,
    before_swap: Callable[[], object] | None = None,
) -> str:
    """Gives the installed root. `before_swap` runs in a worker thread once the copy is whole, and may raise."""
    version = check_version(version or manifest.version or ("1.0.0" if manifest.portable else UNVERSIONED))
    target = plugin_id.versions_folder(home)

    def build(versions: str) -> None:
        copy_tree(manifest.root, root := f"{versions}/{version}")
        if not manifest.path:
            write_inside(root, MANIFESTS[0], orjson.dumps(manifest.fields, option=orjson.OPT_INDENT_2))
        copied = checked_manifest(root)
        shutil.rmtree(f"{root}/{COMMAND_SKILLS}", ignore_errors=True)
        for name, text in command_skills(copied.command_paths(), need_description=True).items():
            if len(data := text.encode()) <= _MAX_COMMAND_BYTES:
                write_inside(root, f"{COMMAND_SKILLS}/{name}/SKILL.md", data)
        if remote_id:
            mark_remote(versions, remote_id)
        swap_in(versions, target, before_swap)

    def build_in_stage() -> None:
        with stage_in(f"{home}/plugins", 0o777) as stage:
            build(stage)

    await asyncio.to_thread(build_in_stage)
    return f"{target}/{version}"


def mark_remote(versions: str, remote_id: str) -> None:
    """Codex finds the backend's id here."""
    mark = {"schema_version": 1, "remote_plugin_id": remote_id}
    with contextlib.suppress(FileNotFoundError, ValueError):
        if read_object(f"{versions}/{_REMOTE_MARK}") == mark:
            return
    write_atomically(f"{versions}/{_REMOTE_MARK}", orjson.dumps(mark))


def write_inside(root: str, name: str, data: bytes) -> None:
    """For a staged copy, which holds no link."""
    os.makedirs(os.path.dirname(path := os.path.join(root, name)), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


def discard(app: App, plugin_id: PluginId) -> None:
    app.get(Trash).remove(plugin_id.versions_folder(app.home), f"{app.home}/plugins")
