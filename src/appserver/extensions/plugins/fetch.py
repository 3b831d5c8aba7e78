"""Brings a git repository or an npm package into a folder, running none of its code."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

from appserver.extensions.archives import MAX_PACKED_BYTES, unpack
from appserver.extensions.plugins.marketplace import contained_folder
from appserver.extensions.plugins.store import plugin_stage
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.workspace.git import run_git
from appserver.workspace.process import Finished, Processes

if TYPE_CHECKING:
    from appserver.protocol.plugins import NpmPluginSource, PluginSource
    from appserver.runtime.app import App

TIMEOUT_SECONDS = 300
# A clone that is kept is synced whole before it moves into place, and nobody reads its reflog.
_SPARING = {"core.fsync": "none", "core.logAllRefUpdates": "false"}
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


@contextlib.asynccontextmanager
async def fetched(app: App, source: PluginSource, marketplace_root: str) -> AsyncIterator[str]:
    """The folder that holds the plugin."""
    if source["type"] == "local":
        yield _checked(source["path"], marketplace_root)
        return
    async with plugin_stage(app.home) as stage:
        if source["type"] == "git":
            root, below, sha = f"{stage}/clone", source["path"], source["sha"]
            if sha and not _COMMIT.fullmatch(sha):
                raise RpcError(f"invalid git commit `{sha}`")
            await clone(app, source["url"], sha or source["refName"], [below] if below else [], root)
            # A branch may be named like a commit.
            if sha and not (commit := await _git(app, root, "rev-parse", "HEAD")).startswith(sha.lower()):
                raise RpcError(f"git checked out {commit}, and the marketplace asks for {sha}")
        else:
            assert source["type"] == "npm"
            root, below = await _unpack_package(app, source, stage), "package"
        yield _checked(f"{root}/{below}" if below else root, root)


def _checked(folder: str, root: str) -> str:
    if not os.path.isdir(folder):
        raise RpcError(f"plugin source path is not a directory: {folder}")
    return contained_folder(folder, root)


async def clone(app: App, url: str, ref: str | None, sparse_paths: Sequence[str], target: str) -> None:
    _check_ref(ref)
    pinned = ref and _COMMIT.fullmatch(ref)
    options = [] if pinned else ["--depth=1", *([f"--branch={ref}"] if ref and ref != "HEAD" else [])]
    options = [re.sub("^--branch=refs/(heads|tags)/", "--branch=", option) for option in options]
    if is_partial := pinned or sparse_paths:
        options += ["--filter=blob:none", "--no-checkout"]
    # The template's sample hooks would only be synced, and later deleted.
    await _git(app, os.path.dirname(target), "clone", "--quiet", "--template=", *options, "--", url, target)
    if sparse_paths:
        # Older versions of git expect the template's folder for the patterns.
        os.makedirs(f"{target}/.git/info", exist_ok=True)
        await _git(app, target, "sparse-checkout", "set", "--no-cone", "--", *sparse_paths)
    if is_partial:
        await _git(app, target, "checkout", "--quiet", "--force", ref if ref and pinned else "HEAD", "--")


async def is_up_to_date(app: App, url: str, ref: str | None, folder: str) -> bool:
    if not os.path.isdir(f"{folder}/.git"):
        return False
    _check_ref(ref)
    local = (await run_git(app, folder, "rev-parse", "HEAD")).stdout.decode().strip()
    if ref and _COMMIT.fullmatch(ref) and local.startswith(ref.lower()):
        return True
    name = ref or "HEAD"
    names = (name, f"refs/heads/{name}", f"refs/tags/{name}", f"refs/tags/{name}^{{}}")
    listed = await _git(app, os.path.dirname(folder), "ls-remote", "--", url, *names)
    return any(f"{local}\t{each}" in listed.splitlines() for each in names)


def _check_ref(ref: str | None) -> None:
    if ref and (ref.startswith("-") or "\0" in ref):
        raise RpcError(f"invalid git ref `{ref}`")


async def _git(app: App, cwd: str, *arguments: str) -> str:
    # A repository around the folder, such as a home kept in git, must not lend its settings.
    env = {"GIT_CEILING_DIRECTORIES": os.path.dirname(cwd)}
    try:
        finished = await run_git(
            app, cwd, *arguments, network=True, env=env, settings=_SPARING, timeout=TIMEOUT_SECONDS
        )
    except TimeoutError:
        raise RpcError(f"git {arguments[0]} took over {TIMEOUT_SECONDS} seconds", INTERNAL_ERROR) from None
    return _output(f"git {arguments[0]}", finished)


def _output(command: str, finished: Finished) -> str:
    if finished.code:
        cause = _CREDENTIALS.sub("", finished.stderr.decode(errors="replace").strip()[-2000:])
        raise RpcError(f"{command} failed with status {finished.code}: {cause}", INTERNAL_ERROR)
    return finished.stdout.decode(errors="replace").strip()


async def _unpack_package(app: App, source: NpmPluginSource, stage: str) -> str:
    os.mkdir(folder := f"{stage}/npm")
    registry = [f"--registry={source['registry']}"] if source["registry"] else []
    spec = f"{source['package']}@{source['version'] or 'latest'}"
    command = ["npm", "pack", "--ignore-scripts", f"--pack-destination={folder}", *registry, "--", spec]
    try:
        _output("npm pack", await app.get(Processes).run(command, cwd=folder, timeout=TIMEOUT_SECONDS))
    except TimeoutError:
        raise RpcError(f"npm pack took over {TIMEOUT_SECONDS} seconds", INTERNAL_ERROR) from None

    def extract() -> str:
        archives = [f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".tgz")]
        if len(archives) != 1 or os.path.getsize(archives[0]) > MAX_PACKED_BYTES:
            raise RpcError(f"npm pack did not give one archive of {MAX_PACKED_BYTES >> 20} MiB or less")
        with open(archives[0], "rb") as file:
            unpack(file.read(), unpacked := f"{stage}/unpacked")
        return unpacked

    return await asyncio.to_thread(extract)
