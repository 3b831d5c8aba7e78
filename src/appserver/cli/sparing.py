"""Typer's commands and groups, spared the options that a command line does not use.

Typer loads pydantic, which takes longer than all else that a command does, for the first parameter that is not a flag,
even an absent one. A function gets its own default for an option that is left out here, so one that has another source
of values stays.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


@contextlib.contextmanager
def _sparing(command: TyperCommand | TyperGroup, context: Any, words: Iterable[str]) -> Iterator[None]:
    # Typer's own flag has no default, and so would count as one of those parameters.
    context.default_map = {"help": False}
    every = command.params
    options = [each for each in every if isinstance(each, TyperOption) and not each.required]
    flags = {name for each in options if each.is_flag for name in each.opts}
    if flags.issuperset(word for word in words if word.startswith("-")):
        unused = [each for each in options if not (each.is_flag or each.envvar or each.prompt or each.callback)]
        command.params = [each for each in every if each not in unused]
    try:
        yield
    finally:
        command.params = every


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _sparing(self, ctx, args):
            return super().parse_args(ctx, args)


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own = itertools.takewhile(lambda word: word.startswith("-"), args)
        with _sparing(self, ctx, ["--help"] if self.no_args_is_help and not args else own):
            return super().parse_args(ctx, args)
