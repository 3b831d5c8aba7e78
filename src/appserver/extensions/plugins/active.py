"""The plugins that are installed and enabled, with what each brings."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from appserver.config.presence import has_plugins
from appserver.config.settings import merge
from appserver.extensions.documents import Json, strings, table
from appserver.extensions.plugins.layout import PluginId
from appserver.extensions.plugins.manifest import HookSource, Manifest, load_manifest
from appserver.extensions.plugins.policy import allows_plugin
from appserver.extensions.plugins.remote.snapshot import Snapshot
from appserver.extensions.plugins.servers import mcp_servers
from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.files import Stamp, stamp

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

# What `[plugins."<id>".mcp_servers.<name>]` may say of a plugin's server.
_SERVER_POLICY = ("enabled", "default_tools_approval_mode", "enabled_tools", "disabled_tools", "tools")


class ActivePlugin(NamedTuple):
    """Equal to an earlier one exactly when nothing has changed."""

    id: str
    root: str
    # The plugin's own writable folder. It may not exist yet.
    data_root: str
    # Changes with every install, also of the same version.
    revision: Stamp
    manifest: Manifest
    skill_folders: list[str]
    mcp_servers: dict[str, Json]
    hooks: list[HookSource]
    hook_warnings: list[str]
    apps: dict[str, str | None]
    # Those that the account has turned off.
    disabled_skills: tuple[str, ...] = ()


def active_plugins(app: App, config: Config, disabled: Collection[str] | None = None) -> list[ActivePlugin]:
    """In order of id, less a thread's `disabled` ids. While nothing changes: one `stat` a plugin, the same list."""
    if not has_plugins(app, config):
        return []
    installed = app.get(InstalledPlugins)
    active = []
    for key, settings in sorted(plugin_settings(app, config).items()):
        if settings.get("enabled", True) and key not in (disabled or ()) and (plugin := installed.load(key)):
            active.append(with_settings(plugin, settings))
    return installed.reuse(active)


def plugin_settings(app: App, config: Config) -> dict[str, Json]:
    """The `[plugins."<id>"]` tables that an administrator allows, and as much for the account's plugins."""
    configured = table(config.get("plugins")).items()
    settings = {key: table(each) for key, each in configured if allows_plugin(config, key)}
    for key, remote in app.get(Snapshot).plugins().items():
        own = settings.get(key, {})
        settings[key] = {**own, **remote, "enabled": remote.get("enabled") and own.get("enabled", True)}
    return settings


def with_settings(plugin: ActivePlugin, settings: Json) -> ActivePlugin:
    if names := strings(settings.get("disabled_skills")):
        plugin = plugin._replace(disabled_skills=tuple(f"{plugin.manifest.name}:{name}" for name in names))
    if not (policies := table(settings.get("mcp_servers"))):
        return plugin
    servers = {
        name: merge(server, {key: value for key, value in table(policies.get(name)).items() if key in _SERVER_POLICY})
        for name, server in plugin.mcp_servers.items()
    }
    return plugin._replace(mcp_servers=servers)


class InstalledPlugins:
    def __init__(self, app: App) -> None:
        self._home = app.home
        self._loaded: dict[str, tuple[Stamp, ActivePlugin | None]] = {}
        # Each plugin as this process first saw it.
        self.first: dict[str, ActivePlugin] = {}
        self._lists: dict[tuple[str, ...], list[ActivePlugin]] = {}

    def reuse(self, active: list[ActivePlugin]) -> list[ActivePlugin]:
        """An equal list that was given out before, so that callers may cache by identity."""
        ids = tuple(plugin.id for plugin in active)
        if self._lists.get(ids) != active:
            self._lists[ids] = active
        return self._lists[ids]

    def load(self, key: str) -> ActivePlugin | None:
        """None for a plugin that is not installed, or is broken."""
        try:
            plugin_id = PluginId.parse(key)
        except RpcError:
            return None
        revision = stamp(plugin_id.versions_folder(self._home))
        known = self._loaded.get(key)
        if not known or known[0] != revision:
            known = self._loaded[key] = revision, self._read(plugin_id)
            if known[1]:
                self.first.setdefault(key, known[1])
        return known[1]

    def _read(self, plugin_id: PluginId) -> ActivePlugin | None:
        root = plugin_id.installed_root(self._home)
        try:
            manifest = load_manifest(root) if root else None
        except ValueError as error:
            log.warning("ignoring a broken plugin", plugin=str(plugin_id), error=str(error))
            return None
        return activated(str(plugin_id), manifest, plugin_id.data_folder(self._home)) if manifest else None


def activated(plugin_id: str, manifest: Manifest, data_root: str) -> ActivePlugin:
    return ActivePlugin(
        plugin_id,
        manifest.root,
        data_root,
        # The folder of versions also changes when Codex notes something in it.
        stamp(manifest.root),
        manifest,
        manifest.skill_folders(),
        mcp_servers(manifest, data_root),
        *manifest.hooks(),
        manifest.apps(),
    )
