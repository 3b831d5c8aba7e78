"""The options that every command shares, and serving when no command is given."""

from typing import Annotated

import typer

from appserver.__main__ import feature_override
from appserver.version import BANNER


def serve(
    context: typer.Context,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve one client on stdin and stdout.")] = False,
    listen: Annotated[str | None, typer.Option(metavar="URL", help="Where to serve: stdio://.")] = None,
    config: Annotated[
        list[str] | None, typer.Option("--config", "-c", metavar="KEY=VALUE", help="Override a key of config.toml.")
    ] = None,
    enable: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Turn a feature on.")] = None,
    disable: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Turn a feature off.")] = None,
    version: Annotated[bool, typer.Option("--version", "-V", help="Print the version.")] = False,
    _analytics: Annotated[bool, typer.Option("--analytics-default-enabled", hidden=True)] = False,
) -> None:
    """A coding agent server that speaks the Codex app-server protocol."""
    if version:
        print(BANNER)
        raise typer.Exit
    for pair in config or ():
        if "=" not in pair:
            raise typer.BadParameter(f"expected KEY=VALUE, got {pair!r}", param_hint="--config")
    # Commands find the `-c` pairs here.
    overrides: list[str] = context.obj
    overrides += config or ()
    overrides += (feature_override(name, True) for name in enable or ())
    overrides += (feature_override(name, False) for name in disable or ())
    if context.invoked_subcommand:
        return
    if listen not in (None, "stdio://"):
        raise typer.BadParameter(f"unsupported URL {listen!r}", param_hint="--listen")
    if not (stdio or listen or context.parent):
        print(context.get_help())
        raise typer.Exit(2)
    from appserver.server import serve_stdio

    serve_stdio(overrides)
