"""Removes and adds the members of an array or inline table, with their commas, in the layout that it has."""

from __future__ import annotations

import re
from typing import NamedTuple

from appserver.config.rewriting.draft import Draft
from appserver.config.rewriting.outline import Item, comments_above, line_start

_REST_OF_LINE = re.compile(r"([ \t]*(?:#[^\r\n]*)?)\r?\n")


class Added(NamedTuple):
    text: str
    # The comments that a moved element brings along.
    above: str = ""
    beside: str = ""


def moved(draft: Draft, opening: int, items: list[Item], was: int, text: str) -> Added:
    """Takes the comments of an element that has its lines to itself away from their old place."""
    if not (rest := _own_line(draft.text, items[was])):
        return Added(text)
    line = line_start(draft.text, items[was].start)
    above = comments_above(draft.text, line, _after(items[was - 1]) if was else opening)
    draft.replace(above, line)
    return Added(text, draft.text[above:line], rest[1])


def arrange(draft: Draft, opening: int, items: list[Item], wanted: list[Item | Added]) -> None:
    """`wanted` has the items that stay in their old order."""
    text, staying = draft.text, {each.start for each in wanted if isinstance(each, Item)}
    first = min(staying, default=len(text))
    for item in items:
        if item.start not in staying:
            _remove(draft, item, leads=item.start < first)
    at, indent = opening + 1, _indent(text, items[0].start) if items else None
    for number, each in enumerate(wanted, 1):
        comma = "," if number < len(wanted) or (items and items[-1].comma) else ""
        if isinstance(each, Item):
            if comma and not each.comma:
                draft.insert(each.end, comma)
            elif each.comma and not comma:
                draft.replace(each.comma, each.comma + 1)
            at, indent = _after(each), _indent(text, each.start) or indent
            continue
        margin = "  " if indent is None else indent
        line = f"{each.above}{margin}{each.text}{comma}{each.beside}{draft.newline}"
        if rest := _REST_OF_LINE.match(text, at):
            draft.insert(rest.end(), line)
        elif each.above or each.beside:
            draft.insert(at, draft.newline + line)
        elif at > opening + 1 or text[at] == " ":
            draft.insert(at, f" {each.text}{comma}")
        else:
            draft.insert(at, f"{each.text}{comma}{' ' if number < len(wanted) else ''}")


def _after(item: Item) -> int:
    return item.comma + 1 if item.comma else item.end


def _indent(text: str, at: int) -> str | None:
    """None unless `at` is the first thing on its line."""
    start = _spaces_before(text, at)
    return text[start:at] if text[start - 1] == "\n" else None


def _spaces_before(text: str, at: int) -> int:
    while text[at - 1] in " \t":
        at -= 1
    return at


def _own_line(text: str, item: Item) -> re.Match[str] | None:
    """The rest of the item's last line, if it shares no line with another."""
    if _indent(text, item.start) is None:
        return None
    return _REST_OF_LINE.match(text, item.end if "\n" in text[item.end : _after(item)] else _after(item))


def _remove(draft: Draft, item: Item, *, leads: bool) -> None:
    text, start, end = draft.text, item.start, _after(item)
    if rest := _own_line(text, item):
        draft.replace(line_start(text, start), rest.end())
    else:
        draft.replace(start, item.end)
        if item.comma and (leads or _indent(text, start) is not None):
            draft.replace(end, end + (text[end] == " " and not _REST_OF_LINE.match(text, end)))
        else:
            draft.replace(_spaces_before(text, start), start)
    if item.comma:
        draft.replace(item.comma, end)
