"""Edits of the user's config.toml: locked across processes, atomic, and blind to all that they do not name."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.config.document import MAX_BYTES, checked_config, parse, read_text
from appserver.config.requirements import FIXED
from appserver.config.settings import version_of
from appserver.config.shapes import CONFIG, MAX_DEPTH, WrongValue, checked
from appserver.config.store import ConfigStore, load_requirements, profile_path
from appserver.config.tables import Table, leaves, lookup, merge, replaced, without_nulls
from appserver.protocol.errors import RpcError
from appserver.runtime.files import locked, write_atomically

if TYPE_CHECKING:
    from appserver.runtime.app import App


class Edit(NamedTuple):
    """As in `Edit(("plugins", "a@b", "enabled"), True)`. A value of None removes the key."""

    path: Sequence[str]
    value: Any
    # Merges a table into the one that is there, instead of replacing it.
    upsert: bool = False


Edits = Iterable[Edit] | Callable[[Table], Iterable[Edit]]


def refused(code: str, message: str) -> RpcError:
    return RpcError(message, data={"config_write_error_code": code})


async def edit_config(app: App, edits: Edits, *, expected_version: str | None = None, path: str | None = None) -> Table:
    """Applies all of `edits` or none, and gives the file's new values. `path` names a project's file instead.

    Edits that depend on the file come as a function of its values, which runs in a worker thread under the lock.
    """
    return await asyncio.to_thread(edit_file, app.home, path or app.get(ConfigStore).path, edits, expected_version)


def edit_file(home: str, path: str, edits: Edits, expected_version: str | None = None) -> Table:
    """`edit_config` for a worker thread."""
    from appserver.config.rewrite import rewritten

    with locked(os.path.join(home, "appserver", "config.lock")):
        text = read_text(path)
        values = old = parse(text, path)
        if expected_version is not None and expected_version != version_of(old):
            message = "Configuration was modified since last read. Fetch latest version and retry."
            raise refused("configVersionConflict", message)
        try:
            for edit in edits(old) if callable(edits) else edits:
                values = _applied(values, edit)
            values = _with_hook_hashes_apart(values)
            # What is new must be fit to write. The whole is checked as it will be read.
            checked({key: each for key, each in values.items() if each is not old.get(key)}, CONFIG, None)
            if is_changed := values is not old and version_of(values) != version_of(old):
                text = rewritten(text, old, values)
            checked_config(text, path)
        except (WrongValue, RecursionError) as error:
            raise refused("configValidationError", f"Invalid configuration: {error}") from None
        if is_changed:
            _check_meaning(home, old, values)
            if len(data := text.encode()) > MAX_BYTES:
                raise refused("configValidationError", f"Invalid configuration: larger than {MAX_BYTES >> 20} MiB")
            write_atomically(path, data, private=not os.path.exists(path))
        return values


def _check_meaning(home: str, old: Table, new: Table) -> None:
    requirements = load_requirements()[0]
    fixed = {key: requirements.values[key] for key in FIXED if key in requirements.values}
    for path in leaves(fixed):
        if (value := lookup(new, path)) in (None, lookup(old, path), lookup(fixed, path)):
            continue
        if path[0] == "features":
            reason = requirements.not_allowed(".".join(path), value, [lookup(fixed, path)])
            raise refused("configValidationError", f"Invalid configuration: {reason}")
        raise refused(
            "configRequirementReadonly", f"`{'.'.join(path)}` is managed by requirements and cannot be changed"
        )
    name = new.get("profile")
    if name and lookup(new, ("profiles", name)) is None and not os.path.exists(profile_path(home, name)):
        raise refused("configValidationError", f"Invalid configuration: config profile `{name}` not found")


def _with_hook_hashes_apart(values: Table) -> Table:
    """A client trusts a plugin's hook as `declaration/files`, and Codex reads the two from keys of their own."""
    states = lookup(values, ("hooks", "state"))
    for key, state in states.items() if isinstance(states, dict) else ():
        declaration, _, files = str(lookup(state, ("trusted_hash",))).partition("/")
        if files:
            apart = state | {"trusted_hash": declaration, "trusted_content_hash": files}
            values = replaced(values, ("hooks", "state", key), apart)
    return values


def _applied(values: Table, edit: Edit) -> Table:
    value, current = without_nulls(edit.value), lookup(values, edit.path)
    if edit.upsert and isinstance(value, dict) and isinstance(current, dict):
        value = merge(current, value)
    return replaced(values, edit.path[: MAX_DEPTH + 1], value)
