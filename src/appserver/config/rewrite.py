"""Changes the text of a TOML file as little as new values allow.

Format-preserving libraries rebuild the whole file, and reorder or lose parts of some layouts. This only splices: all
other text is copied.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from appserver.config.document import loads
from appserver.config.rewriting import brackets, outline, rendering
from appserver.config.rewriting.brackets import Added
from appserver.config.rewriting.draft import Draft
from appserver.config.rewriting.matching import fingerprint, origins
from appserver.config.rewriting.outline import Item, Section
from appserver.config.tables import KeyPath, Table
from appserver.protocol.errors import INTERNAL_ERROR, RpcError

Part = TypeVar("Part", Item, Section)

_BLANK_LINE = re.compile(r"[ \t]*\r?\n")


def rewritten(text: str, old: Table, new: Table) -> str:
    """`text` says `old`. The parser has agreed that the result says `new`."""
    bom, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    ending = newline if text and not text.endswith("\n") else ""
    with contextlib.suppress(ValueError):
        draft = Draft(text + ending, newline)
        # Only a table or an array can lie beyond the first header.
        is_deep = any(isinstance(side.get(key), dict | list) for key in _changed(old, new) for side in (old, new))
        _table(draft, (), outline.sections(draft.text) if is_deep else [outline.ROOT], [], old, new)
        result = re.sub(r"\r?\n\Z", "", str(draft)) if ending else str(draft)
        if fingerprint(loads(result)) == fingerprint(new):
            return bom + result
    raise RpcError("failed to persist config.toml: it is laid out in a way that cannot be edited", INTERNAL_ERROR)


def _changed(old: Table, new: Table) -> Iterator[str]:
    for key in old | new:
        if (value := new.get(key)) is not old.get(key) and (
            key not in old or key not in new or fingerprint(value) != fingerprint(old[key])
        ):
            yield key


def _by_key(parts: Iterable[Part], depth: int) -> dict[str, list[Part]]:
    groups: dict[str, list[Part]] = {}
    for part in parts:
        if len(part.path) > depth:
            groups.setdefault(part.path[depth], []).append(part)
    return groups


def _table(draft: Draft, path: KeyPath, sections: list[Section], dotted: list[Item], old: Table, new: Table) -> None:
    """`sections` are the table's own and those below it, anywhere in the file. `dotted` keys define it from above."""
    text, depth = draft.text, len(path)
    own = next((each for each in sections if len(each.path) == depth), None)
    entries = outline.entries(text, own) if own else dotted
    sections_of, entries_of = _by_key(sections, depth), _by_key(entries, depth)
    added: Table = {}
    for key in _changed(old, new):
        inner, value = (*path, key), new.get(key)
        below, keys = sections_of.get(key, []), entries_of.get(key, [])
        is_array = bool(below) and below[0].is_element and below[0].path == inner
        if value is not None and keys and keys[0].path == inner:
            _value(draft, keys[0], old[key], value)
        elif is_array and rendering.holds_tables(value):
            _elements(draft, below, old[key], new[key])
        # An empty table exists only through a header of its own.
        elif _both(dict, old.get(key), value) and (value or any(each.path == inner for each in below)):
            _table(draft, inner, below, keys, old[key], new[key])
        else:
            for entry in keys:
                draft.replace(outline.line_start(text, entry.start), outline.next_line(text, entry.end))
            _remove_sections(draft, below)
            if value is not None:
                added[key] = value
    if added:
        _add(draft, path, added, own, entries, sections)


def _add(
    draft: Draft, path: KeyPath, added: Table, own: Section | None, entries: list[Item], sections: list[Section]
) -> None:
    text, lines = draft.text, {}
    if own or entries:
        lines = {key: each for key, each in added.items() if not (own and rendering.takes_header(each))}
    if lines:
        prefix = path[entries[-1].base :] if entries else ()
        indent = text[outline.line_start(text, entries[-1].start) : entries[-1].start] if entries else ""
        rendered = "".join(f"{indent}{rendering.pair((*prefix, key), each)}\n" for key, each in lines.items())
        if entries:
            at = outline.next_line(text, entries[-1].end)
        elif own and path:
            at = own.body
        else:
            at = outline.section_end(text, sections[0])
            rendered += "\n" if at < len(text) else ""
        draft.insert(at, draft.lines(rendered))
    if rest := {key: each for key, each in added.items() if key not in lines}:
        _add_tables(draft, outline.section_end(text, sections[-1]), path, rest)


def _add_tables(draft: Draft, at: int, path: KeyPath, value: Table | list[Table]) -> None:
    for table in rendering.tables(path, value):
        draft.insert(at, draft.lines(table), is_table=True)


def _remove_sections(draft: Draft, sections: list[Section]) -> None:
    """Comments above the header and below the last key stay: they may be about something else."""
    for section in sections:
        end = outline.content_end(draft.text, section)
        draft.replace(section.start, blank.end() if (blank := _BLANK_LINE.match(draft.text, end)) else end)


def _elements(draft: Draft, sections: list[Section], old: list[Table], new: list[Table]) -> None:
    """Edits an array of `[[tables]]`."""
    text, path = draft.text, sections[0].path
    starts = [at for at, each in enumerate(sections) if each.path == path]
    elements = [sections[start:end] for start, end in itertools.pairwise([*starts, len(sections)])]
    sources = origins(old, new)
    for was in set(range(len(old))) - {each.was for each in sources}:
        _remove_sections(draft, elements[was])
    at = outline.section_start(text, sections[0])
    for (source, stays), value in zip(sources, new, strict=True):
        if source is None:
            _add_tables(draft, at, path, [value])
        elif stays:
            _table(draft, path, elements[source], [], old[source], value)
            at = outline.section_end(text, elements[source][-1])
        else:
            spans = [(outline.section_start(text, s), outline.section_end(text, s)) for s in elements[source]]
            apart = Draft("".join(text[start:end] for start, end in spans), draft.newline)
            _table(apart, path, outline.sections(apart.text)[1:], [], old[source], value)
            draft.insert(at, str(apart), is_table=True)
            for span in spans:
                draft.replace(*span)


def _both(kind: type, one: Any, other: Any) -> bool:
    return isinstance(one, kind) and isinstance(other, kind)


def _value(draft: Draft, item: Item, old: Any, new: Any) -> None:
    if fingerprint(old) == fingerprint(new):
        return
    if _both(list, old, new):
        _array(draft, item.value, old, new)
    elif _both(dict, old, new):
        items = outline.members(draft.text, item.value)
        removed: set[Item] = set()
        added = list(_inline_table(draft, (), items, old, new, removed))
        brackets.arrange(draft, item.value, items, [*(each for each in items if each not in removed), *added])
    else:
        multiline = draft.text.startswith(('"""', "'''"), item.value)
        draft.replace(item.value, item.end, draft.lines(rendering.inline(new, multiline=multiline)))


def _inline_table(
    draft: Draft, path: KeyPath, items: list[Item], old: Table, new: Table, removed: set[Item]
) -> Iterator[Added]:
    """Edits the values that stay, fills `removed`, and gives the keys to add."""
    items_of = _by_key(items, len(path))
    for key in _changed(old, new):
        inner, value, keys = (*path, key), new.get(key), items_of.get(key, [])
        if value is not None and keys and keys[0].path == inner:
            _value(draft, keys[0], old[key], value)
        elif value and _both(dict, old.get(key), value):
            yield from _inline_table(draft, inner, keys, old[key], value, removed)
        else:
            removed.update(keys)
            if value is not None:
                yield Added(rendering.pair(inner, value))


def _array(draft: Draft, opening: int, old: list[Any], new: list[Any]) -> None:
    items = outline.members(draft.text, opening)
    wanted: list[Item | Added] = []
    for (was, stays), value in zip(origins(old, new), new, strict=True):
        if was is None:
            wanted.append(Added(rendering.inline(value)))
        elif stays:
            _value(draft, items[was], old[was], value)
            wanted.append(items[was])
        else:
            apart = Draft(draft.text[items[was].start : items[was].end], draft.newline)
            _value(apart, Item((), 0, 0, 0, len(apart.text), None), old[was], value)
            wanted.append(brackets.moved(draft, opening, items, was, str(apart)))
    brackets.arrange(draft, opening, items, wanted)
