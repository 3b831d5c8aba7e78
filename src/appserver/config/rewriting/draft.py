"""A text and the changes to it, which refer to its original offsets."""

from __future__ import annotations

from typing import NamedTuple


class _Splice(NamedTuple):
    start: int
    end: int
    text: str
    is_table: bool


class Draft:
    def __init__(self, text: str, newline: str) -> None:
        self.text, self.newline = text, newline
        self._splices: list[_Splice] = []

    def replace(self, start: int, end: int, text: str = "") -> None:
        self._splices.append(_Splice(start, end, text, False))

    def insert(self, at: int, text: str, *, is_table: bool = False) -> None:
        """Tables follow the keys that are inserted at the same place, and are set off by a blank line."""
        self._splices.append(_Splice(at, at, text, is_table))

    def lines(self, rendered: str) -> str:
        return rendered.replace("\n", self.newline)

    def __str__(self) -> str:
        pieces, at, tail = [], 0, "\n\n"
        blank = ("\n\n", "\n\r\n")
        for start, end, text, is_table in sorted(self._splices, key=lambda each: (each.start, each.end, each.is_table)):
            pieces.append(kept := self.text[at:start])
            tail = (tail + kept[-3:])[-3:]
            if is_table:
                text = text if tail.endswith(blank) else self.newline + text
                if start < len(self.text) and self.text.endswith(blank, 0, start) and not text.endswith(blank):
                    text += self.newline
            pieces.append(text)
            at, tail = max(at, end), tail + text[-3:]
        return "".join(pieces) + self.text[at:]
