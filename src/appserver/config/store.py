"""Loads the configuration's layers, and loads them again when a file changes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson
import tomli

from appserver.config.document import MAX_BYTES, ConfigError, read_table
from appserver.config.projects import USER_ONLY_KEYS, Project, find_project
from appserver.config.requirements import REQUIREMENTS, Requirements
from appserver.config.settings import Config, Layer
from appserver.config.shapes import CONFIG, MAX_DEPTH, WrongValue, checked
from appserver.config.tables import Table, lookup, merge, replaced, split_key, without_nulls
from appserver.runtime.files import Stamp, open_regular, stamp

if TYPE_CHECKING:
    from appserver.protocol.config import ConfigLayerSource
    from appserver.runtime.app import App

SYSTEM_FOLDER = "/etc/codex"
_SYSTEM, _MANAGED, _REQUIREMENTS = (
    f"{SYSTEM_FOLDER}/{name}.toml" for name in ("config", "managed_config", "requirements")
)
_MAX_CACHED = 256


class _Loaded(NamedTuple):
    config: Config
    # The files beyond those that every configuration has.
    files: list[tuple[str, Stamp]]


class ConfigStore:
    def __init__(self, app: App) -> None:
        self.path = os.path.join(app.home, "config.toml")
        self._app = app
        self._runtime_features: Table = {}
        # As this process first read it.
        self.first: Config | None = None
        self._stamps: list[Stamp] = []
        self._cache: dict[Hashable, _Loaded] = {}

    def load(self, cwd: str | None = None, overrides: Table | None = None) -> Config:
        """The configuration for work in `cwd`. `overrides` maps dotted keys to values, as `thread/start` gives them."""
        stamps = [stamp(self.path)]
        if os.access(SYSTEM_FOLDER, os.F_OK):
            stamps += map(stamp, (_SYSTEM, _MANAGED, _REQUIREMENTS))
        if stamps != self._stamps:
            self._stamps, self._cache = stamps, {}
        config = self._cached(overrides, None)
        if not self.first and not overrides:
            self.first = config
        # While the user has named no project, none can count, and there is no need to look for one.
        if cwd and config.values.get("projects"):
            return self._cached(overrides, find_project(os.path.abspath(cwd), config.values, self._app.home))
        return config

    def unparsed(self) -> str:
        """The text of every layer that may name a provider, as far as it can be read."""
        import glob

        texts = list(self._app.overrides)
        for path in (_SYSTEM, _MANAGED, self.path, *glob.glob(profile_path(glob.escape(self._app.home), "*"))):
            with contextlib.suppress(OSError), open(path, "rb", opener=open_regular) as file:
                # Without its NULs, UTF-16 reads as well.
                texts.append(file.read(MAX_BYTES).replace(b"\0", b"").decode(errors="replace"))
        return "\n".join(texts)

    def set_runtime_features(self, features: dict[str, bool]) -> None:
        self._runtime_features = self._runtime_features | features
        self._cache = {}

    def _cached(self, overrides: Table | None, project: Project | None) -> Config:
        trusted = tuple(folder.path for folder in project.folders if folder.trusted) if project else ()
        trust = project.trust if project else None
        try:
            key = orjson.dumps(overrides) if overrides else None, trusted, trust
        except orjson.JSONEncodeError as error:
            raise ConfigError(f"invalid override: {error}") from None
        loaded = self._cache.get(key)
        if loaded is None or any(stamp(path) != seen for path, seen in loaded.files):
            if len(self._cache) >= _MAX_CACHED:
                self._cache = {}
            loaded = self._cache[key] = self._build(overrides or {}, trusted, trust)
        return loaded.config

    def _build(self, overrides: Table, project_dirs: Iterable[str], trust: str | None) -> _Loaded:
        files: list[tuple[str, Stamp]] = []
        flags = _flag_layers(self._app.overrides, overrides)
        layers = [
            _file_layer({"type": "system", "file": _SYSTEM}, _SYSTEM),
            _file_layer({"type": "user", "file": self.path, "profile": None}, self.path),
        ]
        if name := next(filter(None, (each.values.get("profile") for each in reversed(layers + flags))), None):
            path = profile_path(self._app.home, name)
            files.append((path, stamp(path)))
            layers.append(self._profile_layer(name, path, layers + flags))
        for folder in project_dirs:
            path = os.path.join(folder, "config.toml")
            files.append((path, stamp(path)))
            layers.append(project_layer(folder))
        requirements, managed = load_requirements()
        layers += [*flags, managed] if managed.values else flags
        return _Loaded(Config(layers, requirements, self._runtime_features, trust), files)

    def _profile_layer(self, name: str, path: str, others: list[Layer]) -> Layer:
        if os.path.exists(path):
            return _file_layer({"type": "user", "file": path, "profile": name}, path)
        for layer in reversed(others):
            if (table := lookup(layer.values, ("profiles", name))) is not None:
                try:
                    checked(table, CONFIG, None, ("profiles", name))
                except WrongValue as error:
                    raise ConfigError(str(error)) from None
                return Layer({"type": "user", "file": self.path, "profile": name}, table, table)
        raise ConfigError(f"config profile `{name}` not found: there is no {path} and no `[profiles.{name}]`")


def profile_path(home: str, name: str) -> str:
    if "/" in name or "\0" in name:
        raise ConfigError(f"invalid profile name `{name}`")
    return os.path.join(home, f"{name}.config.toml")


def load_requirements() -> tuple[Requirements, Layer]:
    """With the layer of managed_config.toml, which is a part of them."""
    managed = _file_layer({"type": "legacyManagedConfigTomlFromFile", "file": _MANAGED}, _MANAGED)
    return Requirements(read_table(_REQUIREMENTS, REQUIREMENTS)[1], managed.values, _REQUIREMENTS), managed


def _file_layer(source: ConfigLayerSource, path: str) -> Layer:
    written, values = read_table(path, CONFIG)
    return Layer(source, values, written)


def project_layer(folder: str) -> Layer:
    layer = _file_layer({"type": "project", "dotCodexFolder": folder}, os.path.join(folder, "config.toml"))
    return layer._replace(values={key: value for key, value in layer.values.items() if key not in USER_ONLY_KEYS})


def _flag_layers(flags: Iterable[str], overrides: Table) -> list[Layer]:
    """One for the command line and one for the thread, where they say anything."""
    pairs = (flag.partition("=") for flag in flags)
    try:
        tables = [_nest((key.strip(), _flag_value(text)) for key, _, text in pairs), _nest(overrides.items())]
    except (ValueError, RecursionError) as error:
        raise ConfigError(str(error)) from None
    return [Layer({"type": "sessionFlags"}, table, table) for table in tables if table]


def _flag_value(text: str) -> Any:
    try:
        return tomli.loads(f"value = {text}")["value"]
    except tomli.TOMLDecodeError:
        return text.strip().strip("\"'")


def _nest(dotted: Iterable[tuple[str, Any]]) -> Table:
    nested: Table = {}
    for key, value in dotted:
        nested = merge(nested, replaced({}, split_key(key)[: MAX_DEPTH + 1], without_nulls(value)))
    checked(nested, CONFIG, None)
    return nested
