"""The MCP servers that the configuration and the plugins declare."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from appserver.config.presence import has_plugins
from appserver.config.shapes import MCP_SERVER, checked
from appserver.config.tables import without_nulls
from appserver.protocol.errors import INTERNAL_ERROR, RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.plugins.active import ActivePlugin
    from appserver.runtime.app import App

Json = dict[str, Any]

APPS_SERVER = "codex_apps"

_INHERITED = (
    *("HOME", "LOGNAME", "PATH", "SHELL", "USER", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ", "__CF_USER_TEXT_ENCODING"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_STDIO_KEYS = ("command", "args", "env", "env_vars", "cwd")
_HTTP_KEYS = ("url", "bearer_token_env_var", "http_headers", "env_http_headers", "http_headers_helper")
_KNOWN: WeakKeyDictionary[Config, tuple[Sequence[ActivePlugin], dict[str, ServerSpec]]] = WeakKeyDictionary()


class McpError(RpcError):
    def __init__(self, message: str, code: int = INTERNAL_ERROR, data: Any = None) -> None:
        super().__init__(message, code, data)


class Disconnected(McpError):
    """The session is over. A request that was `unsent` did not run, so it is safe to send again."""

    def __init__(self, message: str, *, unsent: bool) -> None:
        super().__init__(message)
        self.unsent = unsent


class LoginRequired(McpError):
    def __init__(self, name: str, *, expired: bool) -> None:
        problem = "needs a new login" if expired else "is not logged in"
        super().__init__(f"The {name} MCP server {problem}. Run `appserver mcp login {name}`.")
        self.expired = expired


class ServerSpec(NamedTuple):
    name: str
    # An `[mcp_servers.<name>]` table.
    table: Json
    plugin_id: str | None = None
    # Changes when the plugin's files do.
    revision: object = None
    # Why the server cannot start.
    problem: str | None = None
    # The ChatGPT backend's own server, for the account in `revision`. No declared server is.
    hosted: bool = False

    @classmethod
    def of(cls, name: str, declared: Json, plugin_id: str | None = None, revision: object = None) -> ServerSpec:
        try:
            table = checked(without_nulls(declared), MCP_SERVER, None)
            if "url" in table and urlsplit(table["url"]).scheme not in ("http", "https"):
                raise ValueError("`url` must start with http:// or https://")
        except (ValueError, RecursionError) as error:
            return cls(name, {"enabled": declared.get("enabled") is not False}, plugin_id, revision, str(error))
        problem = "give either `command` or `url`" if ("command" in table) == ("url" in table) else None
        return cls(name, table, plugin_id, revision, problem)

    @property
    def enabled(self) -> bool:
        return bool(self.table.get("enabled", True))

    @property
    def is_required(self) -> bool:
        return self.enabled and bool(self.table.get("required"))

    @property
    def url(self) -> str:
        """Empty for a stdio server."""
        return str(self.table.get("url", ""))

    @property
    def transport(self) -> Json:
        if self.url:
            return {"type": "streamable_http"} | {key: self.table.get(key) for key in _HTTP_KEYS}
        defaults: Json = {"args": [], "env_vars": []}
        return {"type": "stdio"} | {key: self.table.get(key, defaults.get(key)) for key in _STDIO_KEYS}

    @property
    def startup_timeout(self) -> float:
        return float(self.table.get("startup_timeout_sec", self.table.get("startup_timeout_ms", 30_000) / 1000))

    @property
    def tool_timeout(self) -> float:
        return float(self.table.get("tool_timeout_sec", 300))

    def starts_like(self, other: ServerSpec) -> bool:
        """Whether a running server can take on `other` without a restart."""
        return (self.transport, self.revision, self.problem) == (other.transport, other.revision, other.problem)

    def allows(self, tool: str) -> bool:
        return tool in self.table.get("enabled_tools", (tool,)) and tool not in self.table.get("disabled_tools", ())

    def approval_mode(self, tool: str) -> str:
        own = self.table.get("tools", {}).get(tool, {}).get("approval_mode")
        return str(own or self.table.get("default_tools_approval_mode", "auto"))

    def environment(self) -> dict[str, str]:
        passed = [each.get("name", "") if isinstance(each, dict) else each for each in self.table.get("env_vars", ())]
        inherited = {name: os.environ[name] for name in (*_INHERITED, *passed) if name in os.environ}
        return {**inherited, **self.table.get("env", {})}

    def headers(self) -> dict[str, str]:
        """By lower-case name."""
        named = {header: os.environ.get(name, "") for header, name in self.table.get("env_http_headers", {}).items()}
        given = self.table.get("http_headers", {}) | {header: text for header, text in named.items() if text.strip()}
        return {header.lower(): text.strip() for header, text in given.items()}

    @property
    def has_own_token(self) -> bool:
        return self.hosted or "bearer_token_env_var" in self.table or "authorization" in self.headers()


def configured_servers(
    app: App, config: Config, disabled_plugins: Collection[str] | None = None, selected: Sequence[ActivePlugin] = ()
) -> dict[str, ServerSpec]:
    """In order of name, and the same object while nothing changes, unless a thread has `selected` plugins."""
    plugins: Sequence[ActivePlugin] = ()
    if has_plugins(app, config):
        from appserver.extensions.plugins.active import active_plugins

        plugins = active_plugins(app, config, disabled_plugins)
    if selected:
        return _read(config, [*selected, *plugins])
    known = _KNOWN.get(config)
    if not known or known[0] is not plugins:
        known = _KNOWN[config] = plugins, _read(config, plugins)
    return known[1]


def _read(config: Config, plugins: Sequence[ActivePlugin]) -> dict[str, ServerSpec]:
    """The configuration wins a name from a plugin, and an earlier plugin from a later one."""
    specs = {name: ServerSpec.of(name, table) for name, table in config.get("mcp_servers", default={}).items()}
    for plugin in plugins:
        for name, table in plugin.mcp_servers.items():
            spec = ServerSpec.of(name, table, plugin.id, plugin.revision)
            if not config.requirements.allows_mcp_server(name, spec.table, plugin.id):
                spec.table["enabled"] = False
            specs.setdefault(name, spec)
    return dict(sorted(specs.items()))


def named(specs: dict[str, ServerSpec], name: str) -> ServerSpec:
    if name not in specs:
        raise RpcError(f"No MCP server named '{name}' found.")
    return specs[name]
