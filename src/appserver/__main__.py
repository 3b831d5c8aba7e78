"""The entry point. Clients wait for a stdio server to start, so their command lines never load typer."""

from __future__ import annotations

import gc
import os
import sys

from appserver.config.home_env import load_home_env


def main() -> None:
    load_home_env()
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["-V"]):
        from appserver.version import BANNER

        print(BANNER)
    elif (overrides := _stdio_overrides(arguments)) is not None:
        gc.disable()
        from appserver.server import serve_stdio

        serve_stdio(overrides)
        sys.stderr.flush()
        # Everything is closed and synced; tearing the interpreter down would only keep the client waiting.
        os._exit(0)
    else:
        from appserver.cli.main import run

        run()


def _stdio_overrides(arguments: list[str]) -> list[str] | None:
    """The `-c` pairs of a command line that asks for a stdio server and nothing else."""
    overrides: list[str] = []
    serves = False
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
        elif flag == "--listen" and value == "stdio://":
            serves = True
        else:
            return None
    return overrides if serves else None


def feature_override(name: str, enabled: bool) -> str:
    return f"features.{name}={str(enabled).lower()}"


if __name__ == "__main__":
    main()
