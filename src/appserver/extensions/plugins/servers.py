"""Turns a plugin's MCP declarations into `[mcp_servers.<name>]` tables."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Any

from appserver.extensions.documents import Json, string, table
from appserver.extensions.plugins.variables import expanded, variables_of

if TYPE_CHECKING:
    from appserver.extensions.plugins.manifest import Manifest

_OAUTH_NAMES = {"clientId": "client_id", "callbackPort": "callback_port", "callbackUrl": "callback_url"}


def mcp_servers(manifest: Manifest, data_root: str) -> dict[str, Json]:
    """They are not validated here."""
    declared = manifest.mcp_declarations()
    if declared and (manifest.portable or "PLUGIN_DATA" in str(declared)):
        with contextlib.suppress(OSError):
            os.makedirs(data_root, exist_ok=True)
    places = variables_of(manifest.root, data_root)
    return {name: _server(given, places, manifest.portable) for name, given in declared.items()}


def _server(given: Json, places: dict[str, str], portable: bool) -> Json:
    def expand(value: Any) -> Any:
        return expanded(value, places) if isinstance(value, str) else value

    root = places["PLUGIN_ROOT"]
    server = {key: value for key, value in given.items() if key not in ("type", "oauth", "headers")}
    if headers := table(given.get("headers")):
        server.setdefault("http_headers", headers)
    if oauth := table(given.get("oauth")):
        server["oauth"] = {_OAUTH_NAMES.get(key, key): value for key, value in oauth.items()}
    if not (command := string(given.get("command"))):
        return server
    server["command"] = f"{root}{command[1:]}" if portable and command.startswith("./") else expand(command)
    if isinstance(given.get("args"), list):
        server["args"] = list(map(expand, given["args"]))
    if env := {name: expand(value) for name, value in table(given.get("env")).items()} | (places if portable else {}):
        server["env"] = env
    if cwd := string(given.get("cwd")) or ("." if portable else None):
        server["cwd"] = os.path.normpath(os.path.join(root, expand(cwd)))
    return server
