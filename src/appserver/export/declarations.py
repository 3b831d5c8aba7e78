"""Every declared method, with its annotations resolved to types."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache
from inspect import signature
from types import ModuleType
from typing import Any, NamedTuple, get_type_hints

import appserver.handlers
import appserver.protocol
from appserver.rpc.methods import DECLARED, Context, Method
from appserver.runtime.additions import Additions


class Declaration(NamedTuple):
    method: Method
    params: Any
    response: Any


def _import_all(package: ModuleType) -> list[ModuleType]:
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [importlib.import_module(module.name) for module in found]


@cache
def protocol_names() -> dict[str, Any]:
    """Handlers import these only for the type checker."""
    return {name: value for module in _import_all(appserver.protocol) for name, value in vars(module).items()}


def resolve(method: Method) -> Declaration:
    names = {"Context": Context, **protocol_names(), **method.handler.__globals__}
    hints = get_type_hints(method.handler, names, include_extras=True)
    _, params = signature(method.handler).parameters
    return Declaration(method, hints[params], hints["return"])


def declarations() -> list[Declaration]:
    _import_all(appserver.handlers)
    added = Additions.of_program.methods if Additions.of_program else {}
    methods = DECLARED | {name: route.method for name, route in added.items()}
    return [resolve(methods[name]) for name in sorted(methods)]
