"""Reads one marketplace file, and the manifests of its local plugins. All of this blocks."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from appserver.extensions.documents import Json, all_unchanged, is_inside, read_object, string, strings, table, trimmed
from appserver.extensions.plugins import views
from appserver.extensions.plugins.layout import PluginId, is_name
from appserver.extensions.plugins.manifest import MANIFESTS, PORTABLE_MANIFEST, Manifest, load_manifest
from appserver.extensions.plugins.sources import plugin_source
from appserver.protocol.errors import RpcError
from appserver.runtime import log
from appserver.runtime.files import Stamp, stamp

if TYPE_CHECKING:
    from appserver.protocol.plugins import PluginSummary

MARKETPLACE_FILES = (
    ".agents/plugins/marketplace.json",
    ".agents/plugins/api_marketplace.json",
    ".claude-plugin/marketplace.json",
    ".cursor-plugin/marketplace.json",
)


class Entry(NamedTuple):
    id: PluginId
    # As it looks while it is not installed.
    summary: PluginSummary
    category: str | None
    # What the entry itself says of the plugin. It stands in for a manifest that the plugin lacks.
    fallback: Json | None
    for_us: bool
    # Of the files that it was read from, the marketplace's aside.
    stamps: dict[str, Stamp]


class Marketplace(NamedTuple):
    name: str
    path: str
    root: str
    display_name: str | None
    entries: dict[str, Entry]
    revision: Stamp

    def is_current(self, only: Iterable[str] | None = None) -> bool:
        """With `only`, as far as those plugins go."""
        entries = self.entries.values() if only is None else filter(None, map(self.entries.get, only))
        return stamp(self.path) == self.revision and all_unchanged(entry.stamps for entry in entries)

    def entry(self, name: str) -> Entry:
        if not (found := self.entries.get(name)):
            raise RpcError(f"plugin `{name}` was not found in marketplace `{self.name}`")
        return found


def find_marketplace_file(root: str) -> str | None:
    return next((path for name in MARKETPLACE_FILES if os.path.isfile(path := os.path.join(root, name))), None)


def load_marketplace_root(root: str) -> Marketplace:
    if not (path := find_marketplace_file(root)):
        raise _invalid(root, "marketplace root does not contain a supported manifest")
    return load_marketplace(path)


def load_marketplace(path: str) -> Marketplace:
    revision = stamp(path)
    try:
        document = read_object(path)
    except FileNotFoundError:
        raise RpcError(f"marketplace file `{path}` does not exist") from None
    except (OSError, ValueError) as error:
        raise _invalid(path, str(error)) from None
    root = next((path.removesuffix(f"/{name}") or "/" for name in MARKETPLACE_FILES if path.endswith(f"/{name}")), None)
    if not root:
        raise _invalid(path, "marketplace file is not in a supported location")
    name, plugins = document.get("name"), document.get("plugins")
    if not isinstance(name, str) or not isinstance(plugins, list):
        raise _invalid(path, f"missing field `{'plugins' if isinstance(name, str) else 'name'}`")
    if not is_name(name):
        raise _invalid(
            path, "invalid marketplace name: only ASCII letters, digits, `_`, `-` and inner dots are allowed"
        )
    entries: dict[str, Entry] = {}
    for given in plugins:
        try:
            entry = _entry(table(given), name, root)
            entries.setdefault(entry.id.name, entry)
        except ValueError as error:
            log.info("skipping a marketplace entry", path=path, name=table(given).get("name"), error=str(error))
    return Marketplace(name, path, root, string(table(document.get("interface")).get("displayName")), entries, revision)


def _invalid(path: str, reason: str) -> RpcError:
    return RpcError(f"invalid marketplace file `{path}`: {reason}")


def _entry(given: Json, marketplace: str, root: str) -> Entry:
    if not is_name(name := string(given.get("name")) or ""):
        raise ValueError("invalid plugin name")
    source, category = plugin_source(given.get("source"), root), string(given.get("category"))
    fallback = _fallback(given)
    manifest = Manifest("", "", fallback) if fallback else None
    stamps: dict[str, Stamp] = {}
    if source["type"] == "local":
        folder = source["path"]
        stamps = _manifest_stamps(folder)
        try:
            manifest = checked_manifest(contained_folder(folder, root), None, fallback)
        except RpcError:
            manifest = None
    policy, plugin_id = table(given.get("policy")), PluginId(name, marketplace)
    fields = views.described(manifest, category) | views.policies(
        policy.get("installation"), policy.get("authentication")
    )
    products = policy.get("products")
    for_us = products is None or "codex" in map(str.lower, strings(products))
    return Entry(plugin_id, views.summary(plugin_id, source, fields), category, fallback, for_us, stamps)


def _manifest_stamps(folder: str) -> dict[str, Stamp]:
    """Taken before the reading. The folder's own stamp stands for all that it lacks."""
    stamps = {folder: stamp(folder)}
    for name in (PORTABLE_MANIFEST, *MANIFESTS):
        if os.path.lexists(f"{folder}/{name.partition('/')[0]}"):
            stamps[f"{folder}/{name}"] = stamp(f"{folder}/{name}")
    return stamps


def contained_folder(folder: str, root: str) -> str:
    # Only the user can have put a link in their own marketplace.
    if root != os.path.expanduser("~") and not is_inside(folder, root):
        raise RpcError(f"plugin source path must stay within its root, and a link leads out of it: {folder}")
    return folder


def checked_manifest(folder: str, name: str | None = None, fallback: Json | None = None) -> Manifest:
    """A manifest made of `fallback` has no path."""
    try:
        manifest = load_manifest(folder) or (Manifest(folder, "", fallback) if fallback else None)
    except ValueError as error:
        raise RpcError(str(error)) from None
    if not manifest:
        raise RpcError(f"missing plugin.json in {folder}")
    if manifest.path and not is_inside(manifest.path, folder):
        raise RpcError(f"plugin.json must stay within its plugin, and a link leads out of it: {manifest.path}")
    if name and (manifest.fields.get("name") or name) != name:
        raise RpcError(f"plugin.json name `{manifest.name}` does not match marketplace plugin name `{name}`")
    return manifest


def _fallback(given: Json) -> Json | None:
    fields = {key: value for key, value in given.items() if key not in ("source", "policy")}
    if len(fields) == 1:
        return None
    interface = table(given.get("interface"))
    implied = {
        "displayName": string(given.get("displayName")),
        "developerName": trimmed(table(given.get("author")).get("name")),
        "websiteUrl": None if "websiteURL" in interface else string(given.get("homepage")),
        "category": trimmed(given.get("category")),
    }
    interface = {key: value for key, value in implied.items() if value is not None} | interface
    return {**fields, "interface": interface} if interface else fields
