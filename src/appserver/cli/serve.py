"""The options that every command shares, and serving when no command is given."""

from typing import Annotated, Literal

import typer

from appserver.__main__ import feature_override
from appserver.version import BANNER

Script = Annotated[str | None, typer.Option(metavar="FILE", help="Play the model from a script, without a key.")]


def serve(
    context: typer.Context,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve one client on stdin and stdout.")] = False,
    listen: Annotated[
        str | None, typer.Option(metavar="URL", help="Where to serve: stdio://, ws://IP:PORT or unix://[PATH].")
    ] = None,
    config: Annotated[
        list[str] | None, typer.Option("--config", "-c", metavar="KEY=VALUE", help="Override a key of config.toml.")
    ] = None,
    enable: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Turn a feature on.")] = None,
    disable: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Turn a feature off.")] = None,
    strict_config: Annotated[
        bool, typer.Option("--strict-config", help="Fail on an invalid configuration, or an unknown top-level key.")
    ] = False,
    script: Script = None,
    trace: Annotated[str | None, typer.Option(metavar="FILE", help="Record the wire, without secrets.")] = None,
    ws_auth: Annotated[
        Literal["capability-token", "signed-bearer-token"] | None,
        typer.Option(metavar="MODE", help="Require a token on the socket: capability-token or signed-bearer-token."),
    ] = None,
    ws_token_file: Annotated[str | None, typer.Option(metavar="PATH", help="The capability token's file.")] = None,
    ws_token_sha256: Annotated[str | None, typer.Option(metavar="HEX", help="The capability token's digest.")] = None,
    ws_shared_secret_file: Annotated[
        str | None, typer.Option(metavar="PATH", help="The secret that signs tokens (JWT, HS256).")
    ] = None,
    ws_issuer: Annotated[str | None, typer.Option(metavar="ISSUER", help="The `iss` of signed tokens.")] = None,
    ws_audience: Annotated[str | None, typer.Option(metavar="AUDIENCE", help="The `aud` of signed tokens.")] = None,
    ws_max_clock_skew_seconds: Annotated[
        int | None, typer.Option(metavar="SECONDS", min=0, help="Leeway for signed tokens; 30 by default.")
    ] = None,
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
    # The flag may come before `app-server`, and more pairs after it.
    strict_config |= bool(context.parent and context.parent.params["strict_config"])
    if strict_config and context.invoked_subcommand != "app-server":
        from appserver.config.warnings import check_strictly
        from appserver.runtime.app import App

        check_strictly(App(overrides=overrides))
    if context.invoked_subcommand:
        if script or trace:
            raise typer.BadParameter(f"--script and --trace are for serving, not `{context.invoked_subcommand}`")
        return
    if stdio and listen not in (None, "stdio://"):
        raise typer.BadParameter("--stdio cannot go with another --listen")
    if not (stdio or listen or context.parent):
        print(context.get_help())
        raise typer.Exit(2)
    from appserver.launch import launch
    from appserver.rpc.sockets.tokens import AuthOptions

    signed = ws_shared_secret_file, ws_issuer, ws_audience, ws_max_clock_skew_seconds
    auth = AuthOptions(ws_auth, ws_token_file, ws_token_sha256, *signed)
    launch(overrides, listen or "stdio://", auth, script, trace)
