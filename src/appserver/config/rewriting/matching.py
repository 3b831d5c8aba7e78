"""Clients write an array whole. This finds which of its elements were there before."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict, deque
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
    found = _unmoved([*map(fingerprint, old)], [*map(fingerprint, new)])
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
    staying = _longest_ascending([found[at] for at in sorted(found)])
    return [Origin(found.get(at), found.get(at) in staying) for at in range(len(new))]


def _unmoved(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """Of equal elements, one that is as far from an end as before is the likeliest to be the same."""
    if len(old) == len(new):
        return {at: at for at in range(len(old)) if old[at] == new[at]}
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = itertools.takewhile(lambda back: old[-back] == new[-back], range(1, shorter - head + 1))
    return {at: at for at in range(head)} | {len(new) - back: len(old) - back for back in tail}


def _first_free(candidates: deque[int], taken: set[int]) -> list[int]:
    """Only a few, so that the time does not grow with the square of an array whose elements are alike."""
    while candidates and candidates[0] in taken:
        candidates.popleft()
    return [was for was in itertools.islice(candidates, 16) if was not in taken]


def _longest_ascending(numbers: list[int]) -> set[int]:
    """By patience sorting, since difflib takes a minute on a long array."""
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for number in numbers:
        at = bisect.bisect(ends, number)
        ends[at : at + 1], before[number] = [number], ends[at - 1] if at else None
    run, last = set(), ends[-1] if ends else None
    while last is not None:
        run.add(last)
        last = before[last]
    return run


def _whole(value: Any) -> list[bytes]:
    return [fingerprint(value)]


def _parts(value: Any) -> list[bytes]:
    return [*map(fingerprint, value.items() if isinstance(value, dict) else value if isinstance(value, list) else ())]
