"""Separates a proposed plan from the message around it, as the text streams. No I/O."""

from __future__ import annotations

_OPEN, _CLOSE = "<proposed_plan>", "</proposed_plan>"

# Whether it is part of the plan, and the text. An empty piece of plan marks where a plan begins.
Piece = tuple[bool, str]


class PlanSplitter:
    """A tag counts only alone on its line, so the start of a line is held back for as long as it could be one."""

    def __init__(self) -> None:
        self._in_plan = False
        self._held: str | None = ""

    def feed(self, text: str) -> list[Piece]:
        pieces: list[Piece] = []
        *lines, rest = text.split("\n")
        for line in lines:
            pieces += self._end_line(line + "\n")
        if self._held is not None:
            rest = self._held + rest
            could_be_tag = self._tag.startswith(rest.lstrip()) or rest.strip() == self._tag
            self._held, rest = (rest, "") if could_be_tag else (None, rest)
        return [*pieces, (self._in_plan, rest)] if rest else pieces

    def finish(self) -> list[Piece]:
        return self._end_line("") if self._held else []

    @property
    def _tag(self) -> str:
        return _CLOSE if self._in_plan else _OPEN

    def _end_line(self, end: str) -> list[Piece]:
        held, self._held = self._held, ""
        line = (held or "") + end
        if held is None or line.strip() != self._tag:
            return [(self._in_plan, line)]
        self._in_plan = not self._in_plan
        return [(True, "")] if self._in_plan else []
