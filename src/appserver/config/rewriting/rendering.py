"""The text of new keys, values and tables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tomli_w

from appserver.config.tables import KeyPath, Table


def holds_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def takes_header(value: Any) -> bool:
    return isinstance(value, dict) or holds_tables(value)


def inline(value: Any, *, multiline: bool = False) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(pair((key,), each) for key, each in value.items())} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    # A string of several lines cannot tell CRLF from LF.
    return tomli_w.dumps({"v": value}, multiline_strings=multiline and "\r" not in str(value))[len("v = ") : -1]


def pair(path: KeyPath, value: Any) -> str:
    return f"{_dotted(path)} = {inline(value)}"


def tables(path: KeyPath, value: Table | list[Table]) -> Iterator[str]:
    """A text for each header."""
    for table in value if isinstance(value, list) else [value]:
        lines = "".join(f"{pair((key,), each)}\n" for key, each in table.items() if not takes_header(each))
        if isinstance(value, list):
            yield f"[[{_dotted(path)}]]\n{lines}"
        elif lines or not table:
            yield f"[{_dotted(path)}]\n{lines}"
        for key, each in table.items():
            if takes_header(each):
                yield from tables((*path, key), each)


def _dotted(path: KeyPath) -> str:
    return ".".join(tomli_w.dumps({key: 0}).removesuffix(" = 0\n") for key in path)
