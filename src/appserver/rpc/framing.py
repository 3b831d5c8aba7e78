"""Bytes to lines, and lines to JSON. No I/O."""

from __future__ import annotations

from typing import Any

import orjson

from appserver.protocol.errors import PARSE_ERROR, RpcError
from appserver.runtime.spool import Bytes, Spool

MAX_LINE_BYTES = 256 << 20
MAX_DEPTH = 128


class LineSplitter:
    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self._begun = Spool()
        self._size = 0

    def feed(self, data: bytes) -> list[Bytes | None]:
        """The lines that `data` ends. None stands for a line over the limit, given as soon as it passes it."""
        lines: list[Bytes | None] = []
        start = 0
        # `split` looks at one byte at a time, which takes a long line as long as parsing it does.
        while (end := data.find(b"\n", start)) >= 0:
            if self._size or end - start > self._limit:
                self._keep(data[start:end], lines)
                if self._size <= self._limit:
                    lines.append(self._begun.finish())
                self._begun, self._size = Spool(), 0
            else:
                lines.append(data[start:end])
            start = end + 1
        if start < len(data):
            self._keep(data[start:], lines)
        return lines

    def _keep(self, piece: bytes, lines: list[Bytes | None]) -> None:
        if self._size > self._limit:
            return
        self._size += len(piece)
        if self._size > self._limit:
            self._begun = Spool()
            lines.append(None)
        else:
            self._begun.write(piece)


def parse(line: Bytes | str) -> Any:
    try:
        # A file of requests may begin with a byte order mark.
        return orjson.loads(line[3:] if line[:3] == b"\xef\xbb\xbf" else line)
    except orjson.JSONDecodeError as error:
        raise RpcError(f"Parse error: {error.msg} at character {error.pos}", PARSE_ERROR) from None


def check_depth(message: Any) -> None:
    level = [message]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise RpcError(f"Invalid request: nested deeper than {MAX_DEPTH} levels")
