"""Loads the configuration's layers, and loads them again when a file changes."""

from __future__ import annotations

import os
import tomllib
from typing import TYPE_CHECKING, Any

from appserver.config.settings import Config, Layer, Table, merge
from appserver.protocol.errors import RpcError
from appserver.runtime.files import Stamp, stamp

if TYPE_CHECKING:
    from appserver.runtime.app import App


class ConfigStore:
    def __init__(self, app: App) -> None:
        self.path = os.path.join(app.home, "config.toml")
        self._flags = _nest(
            {key.strip(): _flag_value(value) for key, _, value in (o.partition("=") for o in app.overrides)}
        )
        self._cached: tuple[Stamp, Config] | None = None

    def load(self, cwd: str | None = None, overrides: Table | None = None) -> Config:
        """The configuration for work in `cwd`. `overrides` maps dotted keys to values, as `thread/start` gives them."""
        current = stamp(self.path)
        if not self._cached or self._cached[0] != current:
            user = Layer({"type": "user", "file": self.path, "profile": None}, self._read() if current else {})
            self._cached = current, Config([user, Layer({"type": "sessionFlags"}, self._flags)])
        config = self._cached[1]
        return Config([*config.layers, Layer({"type": "sessionFlags"}, _nest(overrides))]) if overrides else config

    def _read(self) -> Table:
        try:
            with open(self.path, encoding="utf-8-sig") as file:
                return tomllib.loads(file.read())
        except ValueError as error:
            raise RpcError(f"failed to load configuration: {self.path}: {error}") from None


def _flag_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip().strip("\"'")


def _nest(dotted: Table) -> Table:
    nested: Table = {}
    for key, value in dotted.items():
        for step in reversed(key.split(".")):
            value = {step: value}
        nested = merge(nested, value)
    return nested
