"""`--strict-config`: an unknown key is an error, in the tables where it is one for Codex."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from appserver.config.document import ConfigError, line_of, read_text
from appserver.config.features import FEATURES, SET_AT_RUNTIME
from appserver.config.shapes import CONFIG
from appserver.config.store import ConfigStore
from appserver.config.tables import KeyPath, lookup
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App

Known = dict[KeyPath, set[str]]


def check_strictly(app: App) -> None:
    """Raises for a configuration that is invalid, or has a key that neither we nor Codex know."""
    known = _closed_tables()
    for layer in app.get(ConfigStore).load(os.getcwd()).layers:
        if path := next(_unknown(layer.values, (), (), known), None):
            problem, folder = f"unknown configuration field `{'.'.join(path)}`", layer.source.get("dotCodexFolder")
            if not (file := f"{folder}/config.toml" if folder else str(layer.source.get("file", ""))):
                raise RpcError(f"{problem} in -c/--config override")
            raise RpcError(ConfigError(problem, file, line_of(path, read_text(file))).details)


def _closed_tables() -> Known:
    text = read_text(os.path.join(os.path.dirname(__file__), "closed_tables.txt"))
    known: Known = {(): set(CONFIG)}
    for table, names in re.findall(r"^([\w.*]+):(.*(?:\n .*)*)", text, re.MULTILINE):
        shape = lookup(CONFIG, path := tuple(table.split(".")))
        known[path] = {*names.split(), *(shape or ())}
    known["features",] |= {*FEATURES, *SET_AT_RUNTIME}
    return known


def _unknown(value: Any, path: KeyPath, pattern: KeyPath, known: Known) -> Iterator[KeyPath]:
    """`pattern` is `path` as `known` spells it."""
    pattern = () if pattern == ("profiles", "*") else pattern
    names = known.get(pattern)
    if isinstance(value, list) and names is None:
        value = {str(at): each for at, each in enumerate(value)}
    for key, each in value.items() if isinstance(value, dict) else ():
        if names is None or key in names:
            yield from _unknown(each, (*path, key), (*pattern, "*" if names is None else key), known)
        else:
            yield (*path, key)
