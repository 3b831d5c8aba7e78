"""What the `mcp` commands do. Each prints as it goes."""

from __future__ import annotations

import asyncio
import contextlib
import re
import sys
import threading
import webbrowser
from typing import TYPE_CHECKING

import orjson

from appserver.config.edit import Edit, edit_config
from appserver.config.store import ConfigStore
from appserver.config.tables import lookup, merge
from appserver.extensions.mcp import listing
from appserver.extensions.mcp.auth_status import auth_status, find_authority
from appserver.extensions.mcp.callback import callback_url
from appserver.extensions.mcp.credentials import TokenStore
from appserver.extensions.mcp.sdk import load_sdk
from appserver.extensions.mcp.spec import Json, ServerSpec, configured_servers, named
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App


def _configured(app: App) -> tuple[Config, dict[str, ServerSpec]]:
    config = app.get(ConfigStore).load(app.folder())
    return config, configured_servers(app, config)


def _print_json(value: object) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())


async def list_servers(app: App, as_json: bool) -> None:
    specs = _configured(app)[1].values()
    statuses: list[str] = await asyncio.gather(*(auth_status(app, spec) for spec in specs))
    servers = list(zip(specs, statuses, strict=True))
    if as_json:
        _print_json([listing.as_json(*server) for server in servers])
    else:
        nothing = "No MCP servers configured yet. Try `appserver mcp add my-tool -- my-command`."
        print("\n\n".join(listing.as_tables(servers)) or nothing)


async def show(app: App, name: str, as_json: bool) -> None:
    spec = named(_configured(app)[1], name)
    if as_json:
        _print_json(listing.as_json(spec))
    else:
        print(listing.as_details(spec))


async def add(app: App, name: str, table: Json, registration: str | None) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_:@/.-]+", name):
        raise RpcError(f"invalid server name '{name}' (use letters, numbers, '-', '_', ':', '@', '/', '.')")
    if problem := (spec := ServerSpec.of(name, table)).problem:
        raise RpcError(problem)
    callback = None
    if lookup(table, ("oauth", "client_id")):
        authority = None
        # The callback for a server that cannot be asked suits every authority.
        with contextlib.suppress(Exception):
            authority = await find_authority(app, spec)
        callback = callback_url(app.get(ConfigStore).load(), spec, authority, registered=False)
        table = merge(table, {"oauth": {"callback_url": callback}})
    await edit_config(app, [Edit(("mcp_servers", name), table)])
    print(f"Added global MCP server '{name}'.")
    if callback:
        print(f"OAuth callback URL: {callback}")
    status = await auth_status(app, spec)
    if status == "notLoggedIn":
        print("Detected OAuth support. Starting OAuth flow…")
        await log_in(app, name, None, registration, browser=True)
    elif status == "unknown":
        print(f"MCP server may or may not require login. Run `appserver mcp login {name}` to login.")


async def remove(app: App, name: str) -> None:
    def edits(values: Json) -> list[Edit]:
        found.append(lookup(values, ("mcp_servers", name)) is not None)
        return [Edit(("mcp_servers", name), None)] if found[0] else []

    found: list[bool] = []
    await edit_config(app, edits)
    print(f"Removed global MCP server '{name}'." if found[0] else f"No MCP server named '{name}' found.")


async def log_in(app: App, name: str, scopes: list[str] | None, registration: str | None, *, browser: bool) -> None:
    config, specs = _configured(app)
    spec, loop = named(specs, name), asyncio.get_running_loop()
    await load_sdk(app)
    from appserver.extensions.mcp.login import Login

    def take_pasted_urls() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(take, line.decode(errors="replace"))

    def take(url: str) -> None:
        if url.strip() and not login.redirect.take(url):
            print("That URL does not belong to this login.", file=sys.stderr)

    login = Login(app, config, spec)
    await login.begin(scopes, registration)
    print(f"Authorize `{name}` by opening this URL in your browser:\n{login.url}\n", flush=True)
    if not browser:
        print("If the browser runs elsewhere, paste the URL that it ends on here.", flush=True)
    # Either may block for good, so neither may keep the process alive.
    threading.Thread(target=(lambda: webbrowser.open(login.url)) if browser else take_pasted_urls, daemon=True).start()
    await login.finish()
    print(f"Successfully logged in to MCP server '{name}'.")


async def log_out(app: App, name: str) -> None:
    spec, store = named(_configured(app)[1], name), app.get(TokenStore)
    if store.get(spec):
        await store.put(spec, None)
        print(f"Removed OAuth credentials for '{name}'.")
    else:
        print(f"No OAuth credentials stored for '{name}'.")
