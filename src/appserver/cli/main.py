"""The command tree. A command's module loads when it is named, and imports its domain only when it runs."""

from __future__ import annotations

import importlib
from typing import Any, ClassVar

import typer

from appserver.cli.running import with_overrides
from appserver.cli.serve import serve
from appserver.cli.sparing import Group

_GENERATORS = {"generate-json-schema": "generate", "generate-ts": "generate"}


class _LazyGroup(Group):
    # For each command, the module of this package whose `register(group)` adds it.
    modules: ClassVar[dict[str, str]]

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted({*self.modules, *self.commands})

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            # A word that is no command is compared with all, for a suggestion.
            for name in [cmd_name] if cmd_name in self.modules else self.modules:
                importlib.import_module(f"appserver.cli.{self.modules[name]}").register(group := _group())
                self.add_command(typer.main.get_group(group).commands[name], name)
        return super().get_command(ctx, cmd_name)


class _AppServer(_LazyGroup):
    modules: ClassVar = _GENERATORS | {"proxy": "proxy"}


class _Root(_LazyGroup):
    modules: ClassVar = (
        _GENERATORS
        | {"login": "account", "logout": "account"}
        | {name: name for name in ("doctor", "mcp", "plugin", "run", "threads", "trace")}
    )


def _group(**options: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, **options)


def run() -> None:
    serving = {"callback": with_overrides(serve), "invoke_without_command": True}
    root = _group(cls=_Root, **serving)
    root.add_typer(_group(cls=_AppServer, **serving), name="app-server")
    root(prog_name="appserver", obj=[], help_option_names=["-h", "--help"])
