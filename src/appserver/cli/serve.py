"""The options that every command shares, and serving when no command is given."""

from typing import Annotated, Literal

import typer

from appserver.version import BANNER

Script = Annotated[str | None, typer.Option(metavar="FILE", help="Play the model from a script, without a key.")]


def serve(
    context: typer.Context,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve one client on stdin and stdout.")] = False,
    listen: Annotated[
        str | None, typer.Option(metavar="URL", help="Where to serve: stdio://, ws://IP:PORT or unix://[PATH].")
    ] = None,
    strict_config: Annotated[
        bool, typer.Option("--strict-config", help="Fail on an invalid configuration, or an unknown key.")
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
    overrides: list[str] = context.obj
    # The flag may come before `app-server`, and more pairs after it.
    strict_config |= bool(context.parent and context.parent.params["strict_config"])
    if strict_config and context.invoked_subcommand != "app-server":
        from appserver.config.strict import check_strictly
        from appserver.runtime.app import App

        check_strictly(App(overrides=overrides))
    if context.invoked_subcommand:
        if script or trace:
            raise typer.BadParameter(f"--script and --trace do not apply before `{context.invoked_subcommand}`")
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
