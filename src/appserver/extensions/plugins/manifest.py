"""A plugin's manifest, and the skills, MCP servers, hooks and apps that it declares."""

from __future__ import annotations

import os
from typing import NamedTuple

from appserver.extensions.documents import Json, is_inside, listed, read_object, table, trimmed
from appserver.runtime import log

MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json")
PORTABLE_MANIFEST = "plugin.json"
# Where an install puts the skills that it makes of a plugin's commands.
COMMAND_SKILLS = ".codex-plugin/migrated-command-skills"
_PORTABLE_SCHEMA = "https://agent-plugins.org/schemas/"


class HookSource(NamedTuple):
    path: str
    # What follows `<plugin id>:` in the keys of these hooks.
    key: str
    # Matcher groups by event name: the `hooks` object of a hooks.json.
    events: Json


class Manifest(NamedTuple):
    root: str
    path: str
    fields: Json
    # In the Agent Plugins format, which has its manifest at the root.
    portable: bool = False

    @property
    def name(self) -> str:
        return trimmed(self.fields.get("name")) or os.path.basename(self.root)

    @property
    def version(self) -> str | None:
        return trimmed(self.fields.get("version"))

    def locate(self, given: object) -> str | None:
        """Where a `./path` leads, if it stays in the plugin."""
        if not isinstance(given, str) or not given.startswith("./") or "\0" in given or ".." in given.split("/"):
            return None
        return os.path.normpath(f"{self.root}/{given}") if given != "./" else None

    def _declared(self, field: str, default: str) -> list[str]:
        given = self.fields.get(field)
        paths = [path for each in listed(given) or [given] if (path := self.locate(each))]
        paths = paths or [f"{self.root}/{default}"]
        return [path for path in dict.fromkeys(paths) if os.path.exists(path) and is_inside(path, self.root)]

    def _document(self, field: str, default: str) -> Json:
        for path in self._declared(field, default):
            try:
                return read_object(path)
            except (OSError, ValueError) as error:
                log.warning("ignoring a plugin's file", path=path, error=str(error))
        return {}

    def skill_folders(self) -> list[str]:
        return sorted(filter(os.path.isdir, {*self._declared("skills", "skills"), *self._declared("", COMMAND_SKILLS)}))

    def command_paths(self) -> list[str]:
        return [] if self.portable else self._declared("commands", "commands")

    def mcp_declarations(self) -> dict[str, Json]:
        inline = self.fields.get("mcpServers")
        default = "mcp.json" if self.portable else ".mcp.json"
        document = inline if isinstance(inline, dict) else self._document("mcpServers", default)
        servers = table(document.get("mcpServers", document.get("mcp_servers", document)))
        return {name: server for name, server in sorted(servers.items()) if isinstance(server, dict)}

    def hooks(self) -> tuple[list[HookSource], list[str]]:
        """The sources, and a warning for each file that cannot be read."""
        given = self.fields.get("hooks")
        inline = [each for each in (given if isinstance(given, list) else [given]) if isinstance(each, dict)]
        sources = [
            HookSource(self.path, f"plugin.json#hooks[{index}]", table(each.get("hooks")))
            for index, each in enumerate(inline)
        ]
        warnings = []
        for path in () if inline else self._declared("hooks", "hooks/hooks.json"):
            try:
                events = table(read_object(path).get("hooks"))
                sources.append(HookSource(path, os.path.relpath(path, self.root), events))
            except (OSError, ValueError) as error:
                warnings.append(f"failed to parse plugin hooks config {path}: {error}")
        return [source for source in sources if source.events], warnings

    def apps(self) -> dict[str, str | None]:
        return declared_apps(self._document("apps", ".app.json"))


def declared_apps(document: object) -> dict[str, str | None]:
    """Categories by connector id."""
    declared = map(table, table(table(document).get("apps")).values())
    return {app_id: trimmed(app.get("category")) for app in declared if (app_id := trimmed(app.get("id")))}


def load_manifest(root: str) -> Manifest | None:
    """None where there is none. Raises ValueError for one that cannot be read."""
    return _load_portable(root) or _load_first(root, MANIFESTS)


def _load_first(root: str, names: tuple[str, ...]) -> Manifest | None:
    for name in names:
        path = f"{root}/{name}"
        try:
            return Manifest(root, path, read_object(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError) as error:
            raise ValueError(f"missing or invalid plugin.json: {path}: {error}") from None
    return None


def _load_portable(root: str) -> Manifest | None:
    path = f"{root}/{PORTABLE_MANIFEST}"
    try:
        given = read_object(path)
    except (OSError, ValueError):
        return None
    if not str(given.get("$schema")).startswith(_PORTABLE_SCHEMA):
        return None
    own = table(given.get("extensions")).get("com.openai")
    if not isinstance(own, dict):
        overlay = _load_first(root, MANIFESTS[:1])
        own = overlay.fields if overlay else {}
    interface = {
        "displayName": given.get("name"),
        "shortDescription": trimmed(given.get("description")),
        "longDescription": trimmed(given.get("description")),
        "developerName": trimmed(table(given.get("author")).get("name")),
        "category": "Other",
        "websiteUrl": trimmed(given.get("homepage")),
    }
    fields = {key: given.get(key) for key in ("name", "version", "description", "keywords")}
    fields |= {key: own.get(key) for key in ("apps", "hooks")} | {"extensions": {"com.openai": own}}
    return Manifest(root, path, fields | {"interface": own.get("interface") or interface}, portable=True)
