"""Clients write an array whole. This finds which of its elements were there before."""

from __future__ import annotations

import difflib
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson


class Origin(NamedTuple):
    # Its index in the old array.
    was: int | None
    stays: bool


def fingerprint(value: Any) -> bytes:
    # To Python, 1, 1.0 and true are equal.
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def origins(old: list[Any], new: list[Any]) -> list[Origin]:
    """For each new element: an equal one, else the one most like it, else the one whose place it takes."""
    before, after = [*map(fingerprint, old)], [*map(fingerprint, new)]
    if len(old) == len(new):
        found = {at: at for at in range(len(old)) if before[at] == after[at]}
    else:
        found = _in_order(before, after)
    for traits in (_whole, _parts):
        taken = set(found.values())
        holders: dict[bytes, deque[int]] = defaultdict(deque)
        for was in (was for was in range(len(old)) if was not in taken):
            for trait in traits(old[was]):
                holders[trait].append(was)
        for at in (at for at in range(len(new)) if at not in found):
            shared = Counter(was for trait in traits(new[at]) for was in _first_free(holders[trait], taken))
            for was, _ in shared.most_common(1):
                found[at] = was
                taken.add(was)
    for at in range(len(new)):
        if at not in found and (was := found.get(at - 1, len(old)) + 1 if at else 0) < len(old) and was not in taken:
            found[at] = was
    staying = _in_order(range(len(old)), [found.get(at) for at in range(len(new))])
    return [Origin(found.get(at), at in staying) for at in range(len(new))]


def _first_free(candidates: deque[int], taken: set[int]) -> list[int]:
    """Only a few, so that the time does not grow with the square of an array whose elements are alike."""
    while candidates and candidates[0] in taken:
        candidates.popleft()
    return [was for was in itertools.islice(candidates, 16) if was not in taken]


def _in_order(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    blocks = difflib.SequenceMatcher(None, old, new).get_matching_blocks()
    return {at + step: was + step for was, at, size in blocks for step in range(size)}


def _whole(value: Any) -> list[bytes]:
    return [fingerprint(value)]


def _parts(value: Any) -> list[bytes]:
    return [*map(fingerprint, value.items() if isinstance(value, dict) else value if isinstance(value, list) else ())]
