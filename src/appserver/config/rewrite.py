"""Changes the text of a TOML file as little as new values allow."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from appserver.config.document import loads
from appserver.config.settings import version_of
from appserver.config.tables import KeyPath, Table, lookup, replaced, split_key
from appserver.protocol.errors import INTERNAL_ERROR, RpcError

Change = tuple[KeyPath, Any]

_HEADER = re.compile(r'\s*\[\[?((?:[\w.-]|"(?:[^"\\]|\\.)+")+)\]\]?\s*(#|$)')
_ELEMENT, _TABLE = re.compile(r"\[\[(.+?)\]\](?=\s*(#|\n))"), re.compile(r"\[(.+?)\](?=\s*(#|\n))")


def rewritten(text: str, old: Table, new: Table) -> str:
    bom, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    crlf = 0 < text.count("\n") == text.count("\r\n")
    text = text.replace("\r\n", "\n") if crlf else text
    text += "\n" if text and not text.endswith("\n") else ""
    changes = list(_changes(old, new, ()))
    if (result := _checked(_by_section, text, changes, new)) is None:
        result = text
        for path, value in changes:
            old = replaced(old, path, value)
            result = _insist(result, path, old)
    return bom + (result.replace("\n", "\r\n") if crlf else result)


def _same(one: Any, other: Any) -> bool:
    # To Python, 1, 1.0 and true are equal.
    return bool(one == other) and version_of({"": one}) == version_of({"": other})


def _changes(old: Table, new: Table, path: KeyPath) -> Iterator[Change]:
    for key, value in new.items():
        if value is old.get(key):
            continue
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            yield from _changes(old[key], value, (*path, key))
        elif not _same(old.get(key), value):
            yield (*path, key), value
    yield from (((*path, key), None) for key in old if key not in new)


def _insist(text: str, path: KeyPath, wanted: Table) -> str:
    """In some layouts, such as a table spread over the file, tomlkit misplaces a key. Its table is then rewritten."""
    attempts = [[(path, lookup(wanted, path))]]
    attempts += ([(path[:end], None), (path[:end], lookup(wanted, path[:end]))] for end in range(len(path), 0, -1))
    for changes in attempts:
        if (result := _checked(_as_a_whole, text, changes, wanted)) is not None:
            return result
    raise RpcError(
        f"failed to persist config.toml: `{path[0]}` is laid out in a way that cannot be edited", INTERNAL_ERROR
    )


def _checked(edit: Callable[[str, list[Change]], str], text: str, changes: list[Change], wanted: Table) -> str | None:
    """The new text, if a second parser agrees that it says what is `wanted`."""
    try:
        result = edit(text, changes)
        return result if version_of(loads(result)) == version_of(wanted) else None
    except (TOMLKitError, ValueError, LookupError):
        return None


def _by_section(text: str, changes: list[Change]) -> str:
    """Gives tomlkit only the table that changes: it is slow, and removes the next table's comment with this one."""
    sections = _sections(text)
    for path, value in changes:
        inside = [each for each in sections if each.body and each.path[: len(path)] == path]
        if inside and inside[0].path == path and inside[0].is_element and _holds_tables(value):
            _edit_elements(inside, value)
            sections = _sections("".join(map(str, sections)))
            continue
        for section in inside:
            section.clear()
        if inside and value is None:
            continue
        around = (each for each in sections if path[: len(each.path)] == each.path and (each.body or not each.path))
        owner = max(around, key=lambda each: len(each.path))
        if isinstance(value, dict) and lookup(loads(owner.body), path[: len(owner.path) + 1]) is None:
            at = max((at for at, each in enumerate(sections) if each.path[:1] == path[:1]), default=len(sections) - 1)
            sections[at + 1 : at + 1] = _added(path, value, "".join(map(str, sections[: at + 1])))
        else:
            owner.body = _as_a_whole(owner.body, [(path, value)])
    return "".join(map(str, sections))


class _Section:
    """A table's header and lines, and the comments right above it."""

    def __init__(self, path: KeyPath, comments: str, body: str) -> None:
        self.path, self.comments, self.body = path, comments, body

    def __str__(self) -> str:
        return self.comments + self.body

    @property
    def is_element(self) -> bool:
        return self.body.lstrip().startswith("[[")

    def clear(self) -> None:
        """Comments that a blank line sets off from its end, such as a table that is commented out, are not its own."""
        lines = self.body.splitlines(keepends=True)
        end = max(at for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#"))
        apart = next((at for at in range(end, len(lines)) if not lines[at].strip()), len(lines))
        self.comments, self.body = self.comments + "".join(lines[apart + 1 :]), ""


def _holds_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _edit_elements(sections: list[_Section], wanted: list[Table]) -> None:
    """Edits an array of tables, which clients can only write whole, one element at a time."""
    path = sections[0].path
    starts = [at for at, each in enumerate(sections) if each.path == path]
    elements = [sections[start:end] for start, end in itertools.pairwise([*starts, len(sections)])]
    # With single brackets, an element is a table like any other.
    texts = [_ELEMENT.sub(r"[\1]", first.body, 1) + "".join(map(str, rest)) for first, *rest in elements]
    old = [lookup(loads(text), path) for text in texts]
    matcher = difflib.SequenceMatcher(None, [*map(version_of, old)], [*map(version_of, wanted)], autojunk=False)
    front = ""
    for _, start, end, first, last in matcher.get_opcodes():
        for at, value in itertools.zip_longest(range(start, end), wanted[first:last]):
            if at is None:
                added = tomlkit.dumps(replaced({}, path, [value]))
                if end:
                    is_spaced = "".join(map(str, elements[end - 1])).endswith("\n\n")
                    elements[end - 1][-1].body += f"{added}\n" if is_spaced else f"\n{added}"
                else:
                    front += f"{added}\n"
            elif value is None:
                for section in elements[at]:
                    section.clear()
            elif not _same(old[at], value):
                text = rewritten(texts[at], replaced({}, path, old[at]), replaced({}, path, value))
                for section in elements[at][1:]:
                    section.comments = section.body = ""
                elements[at][0].body = _TABLE.sub(r"[[\1]]", text, 1)
    sections[0].comments = front + sections[0].comments


def _sections(text: str) -> list[_Section]:
    """A guess: a string may hold what looks like a header."""
    sections = [_Section((), "", "")]
    lines: list[str] = []
    for line in text.splitlines(keepends=True):
        if header := _HEADER.match(line):
            end = len(lines)
            while end and lines[end - 1].lstrip().startswith("#"):
                end -= 1
            sections[-1].body = "".join(lines[:end])
            sections.append(_Section(split_key(header[1]), "".join(lines[end:]), ""))
            lines = [line]
        else:
            lines.append(line)
    sections[-1].body = "".join(lines)
    return sections


def _added(path: KeyPath, table: Table, before: str) -> list[_Section]:
    """A new table, set off by a blank line as its neighbours are."""
    text = tomlkit.dumps(replaced({}, path, table))
    text = f"{text}\n" if before.endswith("\n\n") else text
    sections = _sections(text)[1:]
    sections[0].comments = "\n" if before and not before.endswith("\n\n") else ""
    return sections


def _as_a_whole(text: str, changes: list[Change]) -> str:
    document = tomlkit.parse(text)
    for path, value in changes:
        node: Any = document
        for key in path[:-1]:
            node = node[key]
        if value is None:
            del node[path[-1]]
        else:
            node[path[-1]] = _inline(value) if isinstance(node, InlineTable) else value
    return document.as_string()


def _inline(value: Any) -> Any:
    holder = tomlkit.array()
    holder.append(value)
    return holder[0]
