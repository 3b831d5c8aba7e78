"""Runs git on a repository that the user may not trust, without any program that the repository configures."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from appserver.workspace.process import Finished, Processes

if TYPE_CHECKING:
    from appserver.runtime.app import App

_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    # With it, a copy of the index would write a part of itself into the repository.
    "core.splitIndex": "false",
    "log.showSignature": "false",
    "protocol.ext.allow": "never",
    "safe.bareRepository": "explicit",
    "submodule.recurse": "false",
}
# A submodule has a configuration of its own, so we never look inside one.
_DIFF_FLAGS = ("--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short")
_OFF = {"filter": {"clean": "", "smudge": "", "process": "", "required": "false"}, "hook": {"enabled": "false"}}
MAX_OUTPUT_BYTES = 64 << 20
_READ_THE_WORK_TREE = ("add", "diff", "status")
# These would point git at another repository.
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


async def run_git(
    app: App,
    cwd: str,
    *arguments: str,
    network: bool = False,
    env: dict[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float = 60,
    programs_off: dict[str, str] | None = None,
    settings: dict[str, str] | None = None,
) -> Finished:
    """`arguments` begin with the subcommand. Allow `network` only in a repository that we cloned ourselves.

    Commands in a row may share one answer of `without_programs`, as `programs_off`.
    """
    settings = (settings or {}) | _SETTINGS
    command, *rest = arguments
    if command in _READ_THE_WORK_TREE:
        settings |= await without_programs(app, cwd) if programs_off is None else programs_off
    if command in ("diff", "show", "log"):
        rest[:0] = _DIFF_FLAGS
    elif command == "status":
        rest.insert(0, "--ignore-submodules=dirty")
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C", **(env or {})}
    if not network:
        # A partial clone fetches what it lacks, through programs that it names.
        environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
    # Unlike `-c`, these take a key that holds "=".
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(settings.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    environment["GIT_CONFIG_COUNT"] = str(first + len(settings))
    argv = ["git", "--no-pager", command, *rest]
    finished = await app.get(Processes).run(
        argv, cwd=cwd, env=environment, stdin=stdin, timeout=timeout, limit=MAX_OUTPUT_BYTES + 1
    )
    if len(finished.stdout) > MAX_OUTPUT_BYTES:
        return Finished(1, b"", f"git {command} printed more than {MAX_OUTPUT_BYTES >> 20} MiB".encode())
    return finished


async def git_lines(app: App, cwd: str, *arguments: str) -> list[str]:
    """What a query printed, or nothing when it failed."""
    finished = await run_git(app, cwd, *arguments)
    return [] if finished.code else finished.stdout.decode(errors="replace").splitlines()


async def without_programs(app: App, cwd: str) -> dict[str, str]:
    """Turns off the filters and hooks that the repository defines. The user's own, such as git-lfs, stay."""
    query = ("config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^(filter|hook|lfs\.extension)\.")
    fields = os.fsdecode((await run_git(app, cwd, *query)).stdout).split("\0")
    settings: dict[str, str] = {}
    for scope, key in zip(fields[::2], fields[1::2], strict=False):
        # The user's git-lfs would run the extensions that the repository names.
        name = "filter.lfs" if key.startswith("lfs.") else key.rpartition(".")[0]
        if scope in ("local", "worktree"):
            settings |= {f"{name}.{setting}": value for setting, value in _OFF[name.partition(".")[0]].items()}
    return settings
