"""Where the tables, keys and array elements of a TOML text are. The text is valid, and ends with a newline."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

import tomli

from appserver.config.tables import KeyPath

_QUOTED = r""""(?:[^"\\]++|\\.)*+"|'[^']*+'"""
_STRING = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}|' + r"'''[\s\S]*?'{3,5}|" + _QUOTED
_KEY_TEXT = rf"""(?:[^"'=\[\]]++|{_QUOTED})++"""
_KEY = re.compile(rf"({_KEY_TEXT})=[ \t]*")
_KEY_STEP = re.compile(rf"[\w-]+|{_QUOTED}")
_HEADER = re.compile(rf"(\[\[?)({_KEY_TEXT}).*\n")
_SCALAR = re.compile(rf"{_STRING}|[^\s,\]}}#]+(?: \d[^\s,\]}}#]*)?")
_TO_BRACKET = re.compile(rf"""(?:[^"'#\[\]{{}}]++|{_STRING}|#.*)*+""")
_GAP = re.compile(r"(?:[ \t\r\n]++|#.*)*+")


class Item(NamedTuple):
    """A key with its value, or an array's element."""

    # From the file's root, or from the inline table's. The key as written is `path[base:]`.
    path: KeyPath
    base: int
    start: int
    value: int
    end: int
    comma: int | None


class Section(NamedTuple):
    """A header and what follows it. The root's header is empty."""

    path: KeyPath
    is_element: bool
    start: int
    body: int
    previous_body: int


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def next_line(text: str, at: int) -> int:
    return text.index("\n", at) + 1


ROOT = Section((), False, 0, 0, 0)


def sections(text: str) -> list[Section]:
    found, at = [ROOT], 0
    while (at := _match(_TO_BRACKET, text, at).end()) < len(text):
        if text[(start := line_start(text, at)) : at].strip():
            at = _value_end(text, at)
        else:
            header = _match(_HEADER, text, at)
            found.append(Section(_steps(header[2]), header[1] == "[[", start, at := header.end(), found[-1].body))
    return found


def entries(text: str, section: Section) -> list[Item]:
    found, at = [], section.body
    while (at := _match(_GAP, text, at).end()) < len(text) and text[at] != "[":
        key = _match(_KEY, text, at)
        end = _value_end(text, key.end())
        found.append(Item(section.path + _steps(key[1]), len(section.path), at, key.end(), end, None))
        at = end
    return found


def members(text: str, opening: int) -> list[Item]:
    """Of the array or inline table that begins at `opening`."""
    found, at = [], opening + 1
    while text[start := _match(_GAP, text, at).end()] not in "]}":
        key = _match(_KEY, text, start) if text[opening] == "{" else None
        value = key.end() if key else start
        at = _match(_GAP, text, end := _value_end(text, value)).end()
        found.append(Item(_steps(key[1]) if key else (), 0, start, value, end, at if text[at] == "," else None))
        at += text[at] == ","
    return found


def comments_above(text: str, line: int, limit: int) -> int:
    """The start of the comment lines that stand right above `line` and after `limit`."""
    while line > limit and (above := line_start(text, line - 1)) >= limit:
        if not (comment := text[above:line].lstrip()).startswith("#") or comment.startswith("#:schema"):
            break
        line = above
    return line


def content_end(text: str, section: Section) -> int:
    """After the line of the section's last key."""
    found = entries(text, section)
    return next_line(text, found[-1].end) if found else section.body


def section_end(text: str, section: Section) -> int:
    """Before the next header and the comments right above it."""
    following = _match(_GAP, text, end := content_end(text, section)).end()
    return following if following == len(text) else comments_above(text, line_start(text, following), end)


def section_start(text: str, section: Section) -> int:
    """With the comments right above it."""
    return section_end(text, section._replace(body=section.previous_body))


def _value_end(text: str, at: int) -> int:
    if text[at] not in "[{":
        return _match(_SCALAR, text, at).end()
    depth = 0
    while depth := depth + (1 if text[at] in "[{" else -1):
        at = _match(_TO_BRACKET, text, at + 1).end()
    return at + 1


@functools.lru_cache(4096)
def _steps(key: str) -> KeyPath:
    return tuple([_unquoted(step) if step[0] in "\"'" else step for step in _KEY_STEP.findall(key)])


def _unquoted(step: str) -> Any:
    return tomli.loads(f"key = {step}")["key"] if "\\" in step else step[1:-1]


def _match(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    if found := pattern.match(text, at):
        return found
    raise ValueError(f"not TOML at offset {at}")
