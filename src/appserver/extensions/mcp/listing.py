"""Servers as the command line prints them."""

from __future__ import annotations

from collections.abc import Iterator

from appserver.extensions.mcp.spec import Json, ServerSpec

_AUTH = {
    "unknown": ("unknown", "Unknown"),
    "unsupported": ("unsupported", "Unsupported"),
    "notLoggedIn": ("not_logged_in", "Not logged in"),
    "bearerToken": ("bearer_token", "Bearer token"),
    "oAuth": ("o_auth", "OAuth"),
}
_STDIO_COLUMNS = {"Command": "command", "Args": "args", "Env": "env", "Cwd": "cwd"}
_HTTP_COLUMNS = {"Url": "url", "Bearer Token Env Var": "bearer_token_env_var"}


def as_json(spec: ServerSpec, auth: str | None = None) -> Json:
    """With `auth` for a list of servers; without it for one alone."""
    table = spec.table
    timeouts = {
        "startup_timeout_sec": spec.startup_timeout
        if {"startup_timeout_sec", "startup_timeout_ms"} & {*table}
        else None,
        "tool_timeout_sec": spec.tool_timeout if "tool_timeout_sec" in table else None,
    }
    head = {"name": spec.name, "enabled": spec.enabled, "disabled_reason": None, "transport": spec.transport}
    if auth:
        return head | timeouts | {"auth_status": _AUTH[auth][0]}
    return head | {key: table.get(key) for key in ("enabled_tools", "disabled_tools")} | timeouts


def _cell(value: object) -> str:
    """The values of a table may be secrets."""
    if isinstance(value, dict):
        value = ", ".join(f"{name}=*****" for name in sorted(value))
    return (" ".join(map(str, value)) if isinstance(value, list) else str(value or "")) or "-"


def as_details(spec: ServerSpec) -> str:
    transport = spec.transport
    fields = {"enabled": str(spec.enabled).lower(), "transport": transport.pop("type"), **transport}
    fields |= {key: spec.table[key] for key in ("enabled_tools", "disabled_tools") if key in spec.table}
    return "\n".join([spec.name, *(f"  {key}: {_cell(value)}" for key, value in fields.items())])


def as_tables(servers: list[tuple[ServerSpec, str]]) -> Iterator[str]:
    for columns in (_STDIO_COLUMNS, _HTTP_COLUMNS):
        rows = [["Name", *columns, "Status", "Auth"]]
        for spec, auth in servers:
            if bool(spec.url) == (columns is _HTTP_COLUMNS):
                cells = (_cell(spec.table.get(key)) for key in columns.values())
                rows.append([spec.name, *cells, "enabled" if spec.enabled else "disabled", _AUTH[auth][1]])
        if rows[1:]:
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            yield "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
