"""Applies hunks to a file's bytes. What they do not touch stays as it was, byte for byte. No I/O."""

from __future__ import annotations

import codecs
import re
import unicodedata
from collections.abc import Callable

from appserver.workspace.patch.syntax import Hunk, PatchError

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}
_LOOK_ALIKES = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys(range(0x2018, 0x201C), "'"),
    **dict.fromkeys(range(0x201C, 0x2020), '"'),
    # The model sees a byte that is not UTF-8 as the replacement character.
    **dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd"),
    0xFEFF: "",
}


def _plainly(line: str) -> str:
    return unicodedata.normalize("NFKC", line.translate(_LOOK_ALIKES)).strip()


# A looser comparison is tried only when the stricter ones find nothing.
_COMPARISONS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip, _plainly)


class _Lines:
    def __init__(self, text: str) -> None:
        pieces = re.split(r"(\r?\n)" if "\n" in text else r"(\r)", text)
        self.texts, self.endings = pieces[::2], [*pieces[1::2], ""]
        if not self.texts[-1]:
            del self.texts[-1], self.endings[-1]
        self._compared: dict[Callable[[str], str], list[str]] = {}

    def find(self, wanted: list[str], start: int, at_end: bool = False) -> int | None:
        last = len(self.texts) - len(wanted)
        for compare in _COMPARISONS if last >= start else ():
            if compare not in self._compared:
                self._compared[compare] = list(map(compare, self.texts))
            lines, needle = self._compared[compare], list(map(compare, wanted))
            first, final, size = needle[0], needle[-1], len(needle)
            for at in range(last if at_end else start, last + 1):
                if lines[at] == first and lines[at + size - 1] == final and lines[at : at + size] == needle:
                    return at
        return None

    def fits_again(self, wanted: list[str], at: int) -> bool:
        """Whether a later place matches no worse than `at` does."""
        later, size = self.find(wanted, at + 1), len(wanted)
        return later is not None and (
            self.texts[later : later + size] == wanted or self.texts[at : at + size] != wanted
        )

    def ending_near(self, index: int) -> str:
        index = min(index, len(self.endings) - 1)
        return next((self.endings[at] for at in (index, index - 1) if at >= 0 and self.endings[at]), "\n")


def new_file(hunks: list[Hunk]) -> bytes:
    rows = list(hunks[0].rows) if hunks else []
    while rows and not rows[-1]:
        rows.pop()
    return "".join(f"{row[1:]}\n" for row in rows).encode()


def edited(data: bytes, hunks: list[Hunk], name: str) -> bytes:
    mark, encoding = next(each for each in _MARKS.items() if data.startswith(each[0]))
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        lines = _Lines(data[len(mark) :].decode(encoding, errors))
    except UnicodeError:
        raise PatchError(f"{name} is not text") from None
    result: list[tuple[str, str]] = []
    cursor = 0
    # What only appends to the file may be given before other changes.
    for hunk in sorted(hunks, key=_only_appends):
        at, rows = _locate(lines, hunk, cursor, name)
        if hunk.numbered and (lines.fits_again(_old(rows), at) if _old(rows) else lines.texts):
            raise PatchError(f"Line numbers are not read, so a change to {name} needs more unchanged lines around it")
        result += zip(lines.texts[cursor:at], lines.endings[cursor:at], strict=True)
        cursor = at
        for row in rows:
            if row.startswith("+"):
                result.append((row[1:], lines.ending_near(max(cursor - 1, 0))))
                continue
            if not row.startswith("-"):
                result.append((lines.texts[cursor], lines.endings[cursor]))
            cursor += 1
    result += zip(lines.texts[cursor:], lines.endings[cursor:], strict=True)
    usual = lines.ending_near(len(lines.texts))
    pieces = [piece for text, ending in result for piece in (text, ending or usual)]
    if result and result[-1][0] and lines.endings[-1:] == [""]:
        pieces.pop()
    return mark + "".join(pieces).encode(encoding, errors)


def _only_appends(hunk: Hunk) -> bool:
    return not hunk.anchors and all(row[:1] in ("+", "") for row in hunk.rows)


def _locate(lines: _Lines, hunk: Hunk, start: int, name: str) -> tuple[int, list[str]]:
    for anchor in hunk.anchors:
        if (found := lines.find([anchor], start)) is None:
            raise PatchError(f"Failed to find context '{anchor}' in {name}")
        start = found + 1
    trimmed = list(hunk.rows)
    while len(trimmed) > 1 and trimmed[-1] in ("", " "):
        trimmed.pop()
    # Blank rows at the end may only set this hunk apart from the next, and the first row may repeat the anchor.
    for begin in (start, start - 1) if hunk.anchors else (start,):
        for rows in (hunk.rows, trimmed) if hunk.rows[-1] or _old(trimmed) else (trimmed,):
            if not (old := _old(rows)):
                return start if hunk.anchors and not hunk.at_end else len(lines.texts), rows
            if (found := lines.find(old, begin, hunk.at_end)) is not None:
                return found, rows
    expected = _old(hunk.rows)
    hint = [] if lines.find(expected, 0) is None else ["(They are further up than the `@@` line or the change before.)"]
    raise PatchError("\n".join([f"Failed to find expected lines in {name}:", *expected[:200], *hint]))


def _old(rows: list[str]) -> list[str]:
    return [row[1:] for row in rows if not row.startswith("+")]
