"""Finds the hooks of a configuration and of its plugins, and says which of them the user trusts."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.config.presence import hook_files
from appserver.config.tables import merge
from appserver.extensions.documents import Json, read_object, string, table
from appserver.extensions.hooks.fingerprint import content_hash, first_trusted
from appserver.extensions.hooks.hook import EVENTS, Hook, Origin, read_hooks
from appserver.extensions.plugins.active import ActivePlugin, active_plugins
from appserver.extensions.plugins.variables import variables_of
from appserver.runtime.files import stamp

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.hooks import HookSource
    from appserver.runtime.app import App

_SOURCES: dict[str, HookSource] = {
    "user": "user",
    "project": "project",
    "sessionFlags": "sessionFlags",
    "system": "system",
    "legacyManagedConfigTomlFromFile": "legacyManagedConfigFile",
}
_MANAGED = ("system", "legacyManagedConfigFile")
# A project must not vouch for its own hooks.
_MAY_TRUST = ("user", "sessionFlags")


class Found(NamedTuple):
    hooks: list[Hook]
    warnings: list[str]


class Discovery:
    """Reads the files again only when one has changed. What it finds has yet to be `verified`."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._inputs: object = None
        self._found = Found([], [])

    def find(self, config: Config, disabled_plugins: Collection[str] | None = None) -> Found:
        plugins = active_plugins(self._app, config, disabled_plugins)
        inputs = config, plugins, [stamp(path) for path in hook_files(config)]
        if inputs != self._inputs:
            self._inputs, self._found = inputs, _find(config, plugins) if config.feature("hooks") else Found([], [])
        return self._found


def _find(config: Config, plugins: list[ActivePlugin]) -> Found:
    states: Json = {}
    for layer in config.layers:
        if layer.source["type"] in _MAY_TRUST:
            states = merge(states, table(table(layer.values.get("hooks")).get("state")))
    found = Found([], [warning for plugin in plugins for warning in plugin.hook_warnings])
    for origin, events in (*_configured(config, found.warnings), *_of_plugins(plugins)):
        if origin.managed or not config.requirements.get("allow_managed_hooks_only"):
            for hook in read_hooks(origin, events, found.warnings):
                found.hooks.append(_with_state(hook, table(states.get(hook.key)))._replace(order=len(found.hooks)))
    return found


def _with_state(hook: Hook, state: Json) -> Hook:
    if hook.origin.managed:
        return hook._replace(trust="managed")
    trusted = state.get("trusted_hash")
    trust = "untrusted" if trusted is None else "trusted" if trusted == hook.hash else "modified"
    content = string(state.get("trusted_content_hash"))
    return hook._replace(enabled=state.get("enabled") is not False, trust=trust, trusted_content=content)


async def verified(app: App, hooks: list[Hook]) -> Found:
    """`hooks`, with the trust in each plugin's hook checked against the plugin's files as they are now."""
    if not any(hook.origin.plugin_id for hook in hooks):
        return Found(hooks, [])
    return await asyncio.to_thread(_verified, app.home, hooks)


def _verified(home: str, hooks: list[Hook]) -> Found:
    found, hash_of = Found([], []), cache(content_hash)
    for hook in hooks:
        try:
            if hook.origin.plugin_id and hook.origin.env:
                hook = hook._replace(content=(content := hash_of(hook.origin.env["PLUGIN_ROOT"])))
                if hook.trust == "trusted":
                    trusted = hook.trusted_content or first_trusted(home, str(hook.origin.plugin_id), content)
                    hook = hook._replace(trust="trusted" if trusted == content else "modified")
            found.hooks.append(hook)
        except OSError as error:
            cause = f"failed to fingerprint plugin contents: {error}"
            found.warnings.append(f"skipping plugin hook in {hook.origin.path}: {cause}")
    return found


def _configured(config: Config, warnings: list[str]) -> Iterator[tuple[Origin, Json]]:
    if required := table(config.requirements.get("hooks")):
        path = str(required.get("managed_dir") or config.requirements.path)
        yield Origin(path, path, "system", managed=True), required
    unread = set(hook_files(config))
    for layer in config.layers:
        described: Any = layer.source
        source = _SOURCES.get(described["type"], "unknown")
        toml = described.get("file") or f"{described.get('dotCodexFolder', '/<session-flags>')}/config.toml"
        inline, path = table(layer.values.get("hooks")), os.path.join(os.path.dirname(toml), "hooks.json")
        if path in unread and os.path.isfile(path):
            unread.remove(path)
            try:
                events = table(read_object(path).get("hooks"))
            except (OSError, ValueError) as error:
                warnings.append(f"failed to parse hooks config {path}: {error}")
            else:
                if all(any(map(declared.get, EVENTS)) for declared in (events, inline)):
                    advice = "prefer a single representation for this layer"
                    warnings.append(f"loading hooks from both {path} and {toml}; {advice}")
                yield Origin(path, path, source, source in _MANAGED), events
        yield Origin(toml, toml, source, source in _MANAGED), inline


def _of_plugins(plugins: list[ActivePlugin]) -> Iterator[tuple[Origin, Json]]:
    for plugin in plugins:
        variables = variables_of(plugin.root, plugin.data_root)
        for path, key, events in plugin.hooks:
            yield Origin(path, f"{plugin.id}:{key}", "plugin", False, plugin.id, variables), events
