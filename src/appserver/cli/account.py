"""`login`, `login status` and `logout`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from appserver.cli.running import with_app
from appserver.cli.sparing import Command, Group

if TYPE_CHECKING:
    from appserver.runtime.app import App


def register(root: typer.Typer) -> None:
    group = typer.Typer(cls=Group, rich_markup_mode=None)
    group.callback(invoke_without_command=True)(login)
    group.command(cls=Command)(status)
    root.add_typer(group, name="login")
    root.command(cls=Command)(logout)


def login(
    context: typer.Context,
    with_api_key: Annotated[bool, typer.Option("--with-api-key", help="Read an OpenAI API key from stdin.")] = False,
    device_auth: Annotated[bool, typer.Option("--device-auth", help="Enter a code on another device.")] = False,
) -> None:
    """Sign in to OpenAI: with ChatGPT in the browser, unless an option says otherwise."""
    if context.invoked_subcommand:
        return
    if with_api_key and device_auth:
        raise typer.BadParameter("choose one of --with-api-key and --device-auth")
    key = _read_key() if with_api_key else None
    print(with_app(context, lambda app: _sign_in(app, key, device_auth)), file=sys.stderr)


def _read_key() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("API key", hide_input=True, err=True))
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace")


async def _sign_in(app: App, key: str | None, by_device: bool) -> str:
    from appserver.account.browser import BrowserLogin
    from appserver.account.credentials import Credentials
    from appserver.account.device_code import DeviceCodeLogin
    from appserver.account.logins import Logins, complete

    await app.get(Logins).make_way(chatgpt=key is None)
    if key is not None:
        await app.get(Credentials).save_api_key(key)
    elif by_device:
        url, code = await (device := DeviceCodeLogin(app)).begin()
        print(f"Open {url} and enter the code {code}. Give that code to nobody else.", file=sys.stderr)
        await complete(device)
    else:
        import threading
        import webbrowser

        url = await (browser := BrowserLogin(app)).begin("appserver")
        print(f"Sign in at this address, or use --device-auth if the browser is elsewhere:\n{url}", file=sys.stderr)
        # A browser in the terminal returns only when it quits.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await complete(browser)
    return await _describe(app) or "Not logged in"


async def _describe(app: App) -> str | None:
    from appserver.account.credentials import Credentials

    session = app.get(Credentials).current()
    return f"Logged in using {session.describe()}" if session else None


def status(context: typer.Context) -> None:
    """Say who is signed in. Exits with 1 when nobody is."""
    description = with_app(context, _describe)
    print(description or "Not logged in", file=sys.stderr)
    raise typer.Exit(0 if description else 1)


def logout(context: typer.Context) -> None:
    """Delete the stored credentials."""
    from appserver.account.credentials import Credentials

    async def sign_out(app: App) -> str | None:
        await app.get(Credentials).sign_out()
        return await _describe(app)

    remains = with_app(context, sign_out)
    print("Logged out, but OPENAI_API_KEY is still set." if remains else "Logged out", file=sys.stderr)
