"""Finds a user's term in messages. The term is text, never syntax, and case does not matter."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.threads.paging import Cursor, in_runs, onward, page_size
from appserver.threads.rollout.items import text_of

if TYPE_CHECKING:
    from appserver.protocol.history import ThreadSearchOccurrence, ThreadSearchOccurrencesResponse
    from appserver.threads.rollout.outline import Span
    from appserver.threads.rollout.stored import StoredThread

MAX_TERM_CHARS = 10_000
_BEFORE, _AFTER = 48, 96
_DEFAULT_OCCURRENCES, _MAX_OCCURRENCES = 50, 250


def one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def pattern_of(term: str, method: str) -> re.Pattern[str]:
    if not one_line(term):
        raise RpcError(f"{method} requires a non-empty searchTerm")
    if len(term) > MAX_TERM_CHARS:
        raise RpcError(f"searchTerm may hold {MAX_TERM_CHARS} characters at most")
    return re.compile(re.escape(term), re.IGNORECASE)


def around(found: re.Match[str]) -> tuple[str, str, str]:
    """A snippet: what comes before the match, the match, and what comes after."""
    text, start, end = found.string, max(0, found.start() - _BEFORE), found.end() + _AFTER
    before, after = text[start : found.start()], text[found.end() : end]
    return f"... {before}" if start else before, found[0], f"{after} ..." if end < len(text) else after


def occurrences(stored: StoredThread, params: Mapping[str, Any]) -> ThreadSearchOccurrencesResponse:
    pattern = pattern_of(params["searchTerm"], "thread/searchOccurrences")
    size = page_size(params, _DEFAULT_OCCURRENCES, _MAX_OCCURRENCES)
    cursor = Cursor(0, 0, True) if params.get("cursor") is None else Cursor.parse(params["cursor"], stored, "matches")
    found = list(itertools.islice(_matches(stored, pattern, cursor), size + 1))
    following = Cursor(found[size][0].start, found[size][1], True).text(stored, "matches") if found[size:] else None
    return {"data": [_occurrence(stored, *match) for match in found[:size]], "nextCursor": following}


def _matches(
    stored: StoredThread, pattern: re.Pattern[str], cursor: Cursor
) -> Iterator[tuple[Span, int, str, re.Match[str]]]:
    """In what the user said and in each turn's final answer, which is what a client shows unfolded."""
    for run in in_runs(onward(stored.outline.spans, cursor.position, False)):
        for span, messages in zip(run, stored.items(run, messages_only=True).values(), strict=True):
            final, index = None, 0
            for item in messages:
                final = item if item["type"] == "agentMessage" else final
            for item in messages:
                if item is final or item["type"] == "userMessage":
                    for found in pattern.finditer(text_of(item)):
                        if span.start > cursor.position or cursor.admits(span.start, index, False):
                            yield span, index, item["id"], found
                        index += 1


def _occurrence(stored: StoredThread, span: Span, _: int, item_id: str, found: re.Match[str]) -> ThreadSearchOccurrence:
    before, match, after = around(found)
    return {
        "turnId": span.turn["id"],
        "itemId": item_id,
        "snippet": before + match + after,
        "snippetMatchRange": {"start": _utf16_length(before), "end": _utf16_length(before + match)},
        "turnCursor": Cursor(span.start, 0, True).text(stored, "turns"),
    }


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
