"""A server with methods, tools and providers of your own."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from appserver.rpc import catalog
from appserver.rpc.methods import Method
from appserver.runtime.additions import Additions

if TYPE_CHECKING:
    from appserver.providers.embedded import Generate
    from appserver.scopes.keys import Scope

Function = TypeVar("Function", bound=Callable[..., Any])
Generator = TypeVar("Generator", bound="Generate")


class Server:
    """Collects additions. Serve them with `main`, or with `Client.in_process`."""

    def __init__(self) -> None:
        self.additions = Additions()

    def method(
        self, name: str, *, scope: Scope | None = None, experimental: bool = False
    ) -> Callable[[Function], Function]:
        """Adds a method. The handler takes a `Context` and its params, and its annotations are `TypedDict`s."""

        def add(handler: Function) -> Function:
            from typing_extensions import is_typeddict

            from appserver.export.catalog import method_entry
            from appserver.export.declarations import resolve

            if catalog.entry(name):
                raise ValueError(f"`{name}` is a method of the protocol already")
            method = Method(name, handler, scope, experimental, "work", listed=True)
            declaration = resolve(method)
            if not (is_typeddict(declaration.params) and is_typeddict(declaration.response)):
                raise TypeError(f"`{name}`: annotate the handler's params and its result with TypedDicts")
            _add(self.additions.methods, name, catalog.Route(method, method_entry(declaration)))
            return handler

        return add

    def tool(self, function: Function) -> Function:
        """Offers the model a function, by its name, docstring and signature. It has no sandbox and no approval."""
        from appserver.agent.added_tools import tool_of

        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", function.__name__):
            raise ValueError(f"`{function.__name__}`: a tool's name is up to 64 ASCII letters, digits and underscores")
        _add(self.additions.tools, function.__name__, tool_of(function))
        return function

    def provider(self, name: str) -> Callable[[Generator], Generator]:
        """Adds a model provider: an async generator that takes a `ModelRequest` and yields text and Responses items."""

        def add(generate: Generator) -> Generator:
            _add(self.additions.providers, name, generate)
            return generate

        return add

    def main(self) -> None:
        """Runs appserver's command line, with the additions."""
        from appserver.__main__ import main

        Additions.of_program = self.additions
        main(embedded=True)


def _add(table: dict[str, Any], name: str, value: Any) -> None:
    if name in table:
        raise ValueError(f"`{name}` has been added already")
    table[name] = value
