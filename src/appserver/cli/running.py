"""Runs a command's async work on an app of its own."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import typer

if TYPE_CHECKING:
    from appserver.runtime.app import App

T = TypeVar("T")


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
