"""Which lines two versions of a file share. No I/O."""

from __future__ import annotations

from difflib import Match, SequenceMatcher

_Chain = tuple[Match, "_Chain"] | None
_MAX_EDITS = 1000
_MAX_LINES_FOR_DIFFLIB = 100_000


class LineMatcher(SequenceMatcher[bytes]):
    """difflib's own search takes seconds on a long file with two small edits, which is the usual case here."""

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, [], [])
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks = _few_edits(old, new)
        if blocks is None and len(old) + len(new) <= _MAX_LINES_FOR_DIFFLIB:
            return SequenceMatcher(None, old, new).get_matching_blocks()
        # Past both limits, the whole file counts as replaced.
        return [*(blocks or ()), Match(len(old), len(new), 0)]


def _few_edits(old: list[bytes], new: list[bytes]) -> list[Match] | None:
    """Myers's algorithm. None when the versions differ by too much for it."""
    # By diagonal (x - y): how far into `old` a path has come, and its shared stretches as a chain, last first.
    paths: dict[int, tuple[int, _Chain]] = {1: (0, None)}
    for edits in range(_MAX_EDITS):
        for diagonal in range(-edits, edits + 1, 2):
            if diagonal == -edits or (diagonal != edits and paths[diagonal - 1][0] < paths[diagonal + 1][0]):
                start, chain = paths[diagonal + 1]
            else:
                start, chain = paths[diagonal - 1][0] + 1, paths[diagonal - 1][1]
            x, end = start, min(len(old), len(new) + diagonal)
            while x < end and old[x] == new[x - diagonal]:
                x += 1
            if x > start:
                chain = Match(start, start - diagonal, x - start), chain
            if x >= len(old) and x - diagonal >= len(new):
                blocks = []
                while chain:
                    block, chain = chain
                    blocks.append(block)
                return blocks[::-1]
            paths[diagonal] = x, chain
    return None
