"""The command tree. Each module of this package adds its own commands, and imports its domain only when one runs."""

from __future__ import annotations

import importlib
import pkgutil
import sys

import typer

import appserver.cli
from appserver.cli import serve
from appserver.protocol.errors import RpcError


def run() -> None:
    root = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app_server = typer.Typer(rich_markup_mode=None)
    for group in (root, app_server):
        group.callback(invoke_without_command=True)(serve.serve)
    root.add_typer(app_server, name="app-server")
    for found in pkgutil.iter_modules(appserver.cli.__path__, "appserver.cli."):
        if register := getattr(importlib.import_module(found.name), "register", None):
            register(root, app_server)
    try:
        root(prog_name="appserver", obj=[], help_option_names=["-h", "--help"])
    except (RpcError, OSError) as error:
        sys.exit(f"Error: {error}")
