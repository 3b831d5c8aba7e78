"""Settings and MCP servers: each adds keys that config.toml lacks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import orjson

from appserver.config.edit import Edit, edit_config
from appserver.extensions.documents import Json, listed, strings, table
from appserver.extensions.importing.place import Place, Plan, Step

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-[^}]*)?\}")
# Imported variables go to every command that the model runs.
_CLAUDES_CREDENTIALS = {
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_FOUNDRY_API_KEY"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
}


def _is_unset(values: Any, edit: Edit) -> bool:
    for key in edit.path:
        if not isinstance(values, dict):
            return False
        if (values := values.get(key)) is None:
            return True
    return False


async def _add(place: Place, name: str, edits: list[Edit]) -> str:
    path = place.writable(place.config_path)
    if not place.repository and os.path.exists(path):
        # What comes from Claude Code's private files may hold keys.
        os.chmod(path, os.stat(path).st_mode & 0o700)
    await edit_config(place.app, lambda values: [edit for edit in edits if _is_unset(values, edit)], path=path)
    return name


def _text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _texts(given: object) -> Iterator[tuple[str, str]]:
    for name, value in table(given).items():
        if isinstance(value, str | int | float):
            yield name, _text(value)


def settings(place: Place) -> Plan:
    given, target, values = place.shareable_settings, place.config_path, place.config
    variables = (each for each in _texts(given.get("env")) if each[0] not in _CLAUDES_CREDENTIALS)
    edits = [Edit(("shell_environment_policy", "set", name), value) for name, value in variables]
    # A permission profile takes the place of a sandbox mode.
    if table(given.get("sandbox")).get("enabled") is True and "default_permissions" not in values:
        edits.append(Edit(("sandbox_mode",), "workspace-write"))
    source, is_new = f"{place.claude}/settings.json", any(_is_unset(values, edit) for edit in edits)
    return Plan(f"Migrate {source} into {target}", [Step(source, partial(_add, place, target, edits))] * is_new)


def mcp_servers(place: Place) -> Plan:
    declared = table(place.document(f"{place.root}/.mcp.json").get("mcpServers"))
    only, off = (strings(place.settings.get(f"{state}McpjsonServers")) for state in ("enabled", "disabled"))
    declared = {name: server for name, server in declared.items() if name not in off and name in (only or [name])}
    if not place.repository:
        declared |= table(place.document(os.path.join(place.user, ".claude.json")).get("mcpServers"))
    target, values, steps = place.config_path, place.config, []
    for name, given in sorted(declared.items()):
        if (server := _server(table(given))) and _is_unset(values, edit := Edit(("mcp_servers", name), server)):
            steps.append(Step(name, partial(_add, place, name, [edit]), {"name": name}))
    return Plan(f"Migrate MCP servers from {place.root} into {target}", steps)


def _server(given: Json) -> Json | None:
    """None for a server that is off, or that needs a transport or a substitution that config.toml lacks."""
    server: Json
    match given:
        case {"disabled": True} | {"enabled": False}:
            return None
        case {"command": str(command)} if given.get("type", "stdio") == "stdio":
            arguments = [_text(each) for each in listed(given.get("args")) if each is not None]
            server = {"command": command, "args": arguments, "env": {}, "env_vars": []}
            for name, value in _texts(given.get("env")):
                if (found := _VARIABLE.fullmatch(value)) and found[1] == name:
                    server["env_vars"].append(name)
                else:
                    server["env"][name] = value
        case {"url": str(url)} if given.get("type", "http") in ("http", "streamable_http", "streamable-http"):
            server = {"url": url, "http_headers": {}, "env_http_headers": {}}
            for name, value in _texts(given.get("headers")):
                if found := _VARIABLE.fullmatch(value):
                    server["env_http_headers"][name] = found[1]
                elif name.lower() == "authorization" and (found := _VARIABLE.fullmatch(value.removeprefix("Bearer "))):
                    server["bearer_token_env_var"] = found[1]
                else:
                    server["http_headers"][name] = value
        case _:
            return None
    return None if "${" in str(server) else {key: value for key, value in server.items() if value}
