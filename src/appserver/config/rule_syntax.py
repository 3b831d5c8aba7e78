"""The language of `.rules` files: the part of Starlark that states rules. No I/O, and nothing is executed."""

from __future__ import annotations

import ast
import os
import shlex
import warnings
from collections.abc import Iterator
from typing import Any

from appserver.config.rules import DECISIONS, Rule, Rules

_MAX_STEPS = 1_000_000
_MAX_LENGTH = 100_000


class RulesError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"{line}: {cause}")


def parse(text: str) -> Rules:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise RulesError(getattr(error, "lineno", None) or 1, getattr(error, "msg", "cannot be parsed")) from None
    reader = _Reader()
    try:
        reader.run(module.body)
    except (TypeError, ValueError, RecursionError) as error:
        raise RulesError(reader.line, str(error).removeprefix("_Reader.")) from None
    return reader.found


def _texts(value: Any, what: str) -> list[str]:
    if not isinstance(value, list) or not value or not all(isinstance(each, str) for each in value):
        raise ValueError(f"{what} must be a list of one or more strings")
    return value


class _Reader:
    def __init__(self) -> None:
        self.found = Rules([], {})
        self.line = 1
        self._names: dict[str, Any] = {}
        self._steps = 0

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise ValueError(f"takes more than {_MAX_STEPS} steps")

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.line = statement.lineno
            match statement:
                case ast.Expr(value):
                    self._value(value)
                case ast.Assign([ast.Name(name)], value):
                    self._names[name] = self._value(value)
                case ast.For(ast.Name(name), values, body, []):
                    for _ in self._each(name, values):
                        self.run(body)
                case _:
                    raise ValueError("only rules, assignments and `for` loops are supported")

    def _each(self, name: str, values: ast.expr) -> Iterator[None]:
        for value in self._value(values):
            self._names[name] = value
            yield

    def _value(self, node: ast.expr) -> Any:
        self._spend(1)
        match node:
            case ast.Constant(value) if value is None or isinstance(value, str):
                return value
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item) for item in items]
            case ast.Name(name) if name in self._names:
                return self._names[name]
            case ast.BinOp(left, ast.Add(), right):
                return self._bounded(self._value(left) + self._value(right))
            case ast.JoinedStr(parts):
                return self._bounded("".join(self._value(part) for part in parts))
            case ast.FormattedValue(value, -1, None):
                return self._value(value)
            case ast.ListComp(item, [ast.comprehension(ast.Name(name), values, [])]):
                return [self._value(item) for _ in self._each(name, values)]
            case ast.Call(ast.Name("prefix_rule" | "host_executable" | "network_rule" as name), given, named):
                keywords = {str(keyword.arg): self._value(keyword.value) for keyword in named}
                return getattr(self, name)(*map(self._value, given), **keywords)
        raise ValueError(f"`{ast.unparse(node)[:60]}` is not supported")

    def _bounded(self, value: Any) -> Any:
        if len(value) > _MAX_LENGTH:
            raise ValueError(f"a value is longer than {_MAX_LENGTH}")
        self._spend(len(value) // 16)
        return value

    def prefix_rule(
        self, pattern: Any, decision: Any = "allow", match: Any = (), not_match: Any = (), justification: Any = None
    ) -> None:
        if decision not in DECISIONS:
            raise ValueError(f"`decision` must be one of {', '.join(DECISIONS)}")
        if not isinstance(pattern, list) or not pattern or not isinstance(justification, str | None):
            raise ValueError("`pattern` must be a list that is not empty, and `justification` a string")
        choices = []
        for word in pattern:
            self._spend(len(word) if isinstance(word, list) else 1)
            choices.append(frozenset(_texts([word] if isinstance(word, str) else word, "a choice in `pattern`")))
        rule = Rule(tuple(choices), decision, justification)
        for examples, expected in ((match, True), (not_match, False)):
            for example in examples or ():
                self._spend(len(example))
                words = _texts(shlex.split(example) if isinstance(example, str) else example, "an example")
                if bool(Rules([rule], self.found.programs).matching(words)) != expected:
                    raise ValueError(f"the example `{shlex.join(words)}` {'does not match' if expected else 'matches'}")
        self.found.rules.append(rule)

    def host_executable(self, name: Any, paths: Any) -> None:
        if not isinstance(name, str) or not isinstance(paths, list):
            raise ValueError("`name` must be a string, and `paths` a list")
        self._spend(len(paths))
        if not all(isinstance(path, str) and os.path.isabs(path) and os.path.basename(path) == name for path in paths):
            raise ValueError(f"each of `paths` must be absolute and end in `{name}`")
        self.found.programs[name] = paths

    def network_rule(self, host: Any, protocol: Any, decision: Any, justification: Any = None) -> None:
        """These steer Codex's network proxy. We have none, so they open no host."""
