"""Runs a command's async work on an app of its own."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from appserver.__main__ import feature_override
from appserver.cli.sparing import Group

if TYPE_CHECKING:
    from appserver.runtime.app import App

T = TypeVar("T")


def _overrides(
    config: Annotated[
        list[str] | None, typer.Option("--config", "-c", metavar="KEY=VALUE", help="Override a key of config.toml.")
    ] = None,
    enable: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Turn a feature on.")] = None,
    disable: Annotated[list[str] | None, typer.Option(metavar="FEATURE", help="Turn a feature off.")] = None,
) -> list[str]:
    for pair in config or ():
        if "=" not in pair:
            raise typer.BadParameter(f"expected KEY=VALUE, got {pair!r}", param_hint="--config")
    features = [feature_override(name, on) for names, on in ((enable, True), (disable, False)) for name in names or ()]
    return [*(config or ()), *features]


def with_overrides(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `-c`, `--enable` and `--disable` to a command that takes a `context`. They gather in `context.obj`."""
    own, added = (inspect.signature(each, eval_str=True).parameters for each in (command, _overrides))

    def run(**given: Any) -> None:
        given["context"].obj += _overrides(**{name: given.pop(name) for name in added})
        command(**given)

    parameters = {**own, **added}
    run.__doc__, run.__annotations__ = command.__doc__, {name: each.annotation for name, each in parameters.items()}
    run.__dict__["__signature__"] = inspect.Signature(list(parameters.values()))
    return run


def command_group(about: str) -> typer.Typer:
    """A group that also takes the overrides between its own name and its command's."""

    def enter(context: typer.Context) -> None:
        pass

    return typer.Typer(
        cls=Group, callback=with_overrides(enter), help=about, rich_markup_mode=None, no_args_is_help=True
    )


def with_app(context: typer.Context, work: Callable[[App], Awaitable[T]]) -> T:
    import uvloop

    from appserver.runtime.app import App

    async def run() -> T:
        app = App(overrides=context.obj)
        try:
            return await work(app)
        finally:
            await app.aclose()

    return uvloop.run(run())
