"""The plugins among a thread's `selectedCapabilityRoots`, which need no installing."""

from __future__ import annotations

import hashlib
import zlib
from typing import TYPE_CHECKING

import orjson

from appserver.extensions.documents import table
from appserver.extensions.plugins.active import ActivePlugin, activated, with_settings
from appserver.extensions.plugins.manifest import Manifest, load_manifest
from appserver.extensions.plugins.policy import is_restricted
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.threads.live import LiveThread


class SelectedPlugins:
    """Read once while the thread is loaded."""

    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self._plugins = [plugin for root in thread.origin.selected_roots or () if (plugin := self._read(*root))]

    def active(self, config: Config) -> list[ActivePlugin]:
        """A folder comes from no marketplace, so none counts where an administrator has restricted those."""
        if not config.feature("plugins") or is_restricted(config):
            return []
        disabled = self._thread.settings.disabled_plugin_ids or ()
        return [
            with_settings(plugin, table(config.get("plugins", plugin.id)))
            for plugin in self._plugins
            if plugin.id not in disabled
        ]

    def _read(self, root_id: str, path: str) -> ActivePlugin | None:
        if not (manifest := _manifest(root_id, path)):
            return None
        # Servers run outside the sandbox, and the model may have written to this folder.
        if _digest(manifest) not in (self._thread.origin.selected_servers or ()):
            if manifest.mcp_declarations():
                reason = f"The MCP servers in {path} are not on record for this thread, so they do not start."
                self._thread.notify("warning", {"message": f"{reason} Start a new thread to use them."})
            return None
        # The id is any text, so it cannot name a folder.
        data_root = f"{self._thread.app.home}/plugins/data/selected-{zlib.crc32(root_id.encode()):08x}"
        return activated(root_id, manifest, data_root)


def declared_servers(roots: list[tuple[str, str]]) -> list[str]:
    """For `Origin.selected_servers`. Blocks."""
    return [_digest(manifest) for root in roots if (manifest := _manifest(*root))]


def _manifest(root_id: str, path: str) -> Manifest | None:
    try:
        return load_manifest(path)
    except ValueError as error:
        log.warning("ignoring a broken plugin", plugin=root_id, error=str(error))
        return None


def _digest(manifest: Manifest) -> str:
    declared = [manifest.root, manifest.mcp_declarations()]
    return hashlib.sha256(orjson.dumps(declared, option=orjson.OPT_SORT_KEYS)).hexdigest()
