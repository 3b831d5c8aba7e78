"""A plugin's manifest, and the skills, MCP servers, hooks and apps that it declares."""

from __future__ import annotations

import os
from typing import NamedTuple

from appserver.extensions.documents import Json, is_inside, listed, read_object, string, table, trimmed
from appserver.runtime import log

MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json", ".cursor-plugin/plugin.json")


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
        return sorted(self._declared("skills", "skills"))

    def mcp_servers(self) -> dict[str, Json]:
        """Each in the shape of a `[mcp_servers.<name>]` table, not yet validated."""
        inline = self.fields.get("mcpServers")
        document = inline if isinstance(inline, dict) else self._document("mcpServers", ".mcp.json")
        servers = table(document.get("mcpServers", document))
        return {name: self._server(server) for name, server in sorted(servers.items()) if isinstance(server, dict)}

    def _server(self, given: Json) -> Json:
        server = {key: value for key, value in given.items() if key not in ("type", "oauth", "headers")}
        if headers := table(given.get("headers")):
            server.setdefault("http_headers", headers)
        if oauth := table(given.get("oauth")):
            names = {"clientId": "client_id", "callbackPort": "callback_port", "callbackUrl": "callback_url"}
            server["oauth"] = {names.get(key, key): value for key, value in oauth.items()}
        if cwd := string(given.get("cwd")):
            server["cwd"] = os.path.normpath(os.path.join(self.root, cwd))
        return server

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
        """Categories by connector id."""
        declared = map(table, table(self._document("apps", ".app.json").get("apps")).values())
        return {app_id: trimmed(app.get("category")) for app in declared if (app_id := trimmed(app.get("id")))}


def load_manifest(root: str) -> Manifest | None:
    """None where there is none. Raises ValueError for one that cannot be read."""
    for name in MANIFESTS:
        path = f"{root}/{name}"
        try:
            return Manifest(root, path, read_object(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError) as error:
            raise ValueError(f"missing or invalid plugin.json: {path}: {error}") from None
    return None
