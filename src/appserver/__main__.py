"""The entry point. Clients wait for a server to start, so their command lines never load typer."""

from __future__ import annotations

import gc
import os
import sys

from appserver.config.home_env import load_home_env


def main(*, embedded: bool = False) -> None:
    """After a command, a program that has `embedded` us still runs its own clean-up."""
    load_home_env()
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["-V"]):
        from appserver.version import BANNER

        print(BANNER)
        return
    # Imports make many objects and no garbage.
    gc.disable()
    from appserver.protocol.errors import RpcError

    try:
        _run(arguments, embedded)
    except (RpcError, OSError) as error:
        sys.exit(f"Error: {error}")


def _run(arguments: list[str], embedded: bool) -> None:
    code = 0
    if plain := _plain_server(arguments):
        _serve(*plain)
    else:
        gc.set_threshold(100_000)
        gc.enable()
        from appserver.cli.main import run

        try:
            run()
        except SystemExit as leaving:
            if embedded or not isinstance(leaving.code, int):
                raise
            code = leaving.code
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    # Everything is closed and synced; tearing the interpreter down would only keep the caller waiting.
    os._exit(code)


def _serve(listen: str, overrides: list[str]) -> None:
    if listen == "stdio://":
        from appserver.server import serve_stdio

        serve_stdio(overrides)
        return
    from appserver.launch import launch
    from appserver.rpc.sockets.tokens import AuthOptions

    launch(overrides, listen, AuthOptions(), None, None)


def _plain_server(arguments: list[str]) -> tuple[str, list[str]] | None:
    """The address and the `-c` pairs of a command line that asks for a server and nothing else."""
    overrides: list[str] = []
    serves, listen = False, "stdio://"
    remaining = iter(arguments)
    for argument in remaining:
        if argument in ("app-server", "--stdio"):
            serves = True
            continue
        flag, equals, value = argument.partition("=")
        if not equals:
            value = next(remaining, "")
        if flag in ("-c", "--config") and "=" in value:
            overrides.append(value)
        elif flag in ("--enable", "--disable") and value:
            overrides.append(feature_override(value, flag == "--enable"))
        elif flag == "--listen" and value and "--stdio" not in arguments:
            serves, listen = True, value
        else:
            return None
    return (listen, overrides) if serves else None


def feature_override(name: str, enabled: bool) -> str:
    return f"features.{name}={str(enabled).lower()}"


if __name__ == "__main__":
    main()
