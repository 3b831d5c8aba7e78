"""Ranks a tree's entries for a query: matches in a name first, then matches anywhere in a path. No I/O."""

from __future__ import annotations

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from frizbee import Haystacks, Matcher, Pattern

if TYPE_CHECKING:
    from appserver.protocol.search import FuzzyFileSearchResult
    from appserver.workspace.search.tree import Tree

MAX_RESULTS = 50
_CANDIDATES = 4 * MAX_RESULTS
_FEW_LETTERS = 32
# Fresh memory is slow to touch, so a tree's text passes through the same few pages.
_FOLDERS_AT_ONCE = 64
_ASCII = bytes(range(128))
_IN_THE_NAME = 1 << 16
_WHOLE_NAME = 1 << 17
_ACCENTS = re.compile("[\u0300-\u036f]")


def _plain(text: str) -> str:
    """People type "resume" for "résumé"."""
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def _all_plain(text: str) -> str:
    """A tree has few accented letters among very many, so replacing each letter at once is much quicker."""
    letters = set(text.encode().translate(None, _ASCII).decode())
    if len(letters) > _FEW_LETTERS:
        return _plain(text)
    for letter in letters:
        text = text.replace(letter, _plain(letter))
    return text


def _haystacks(texts: Iterator[str], separator: str) -> Haystacks:
    haystacks = Haystacks()
    while some := separator.join(itertools.islice(texts, _FOLDERS_AT_ONCE)):
        haystacks.extend(_all_plain(some).split(separator))
    return haystacks


class Ranking:
    """Of no use once the tree has changed."""

    def __init__(self, tree: Tree) -> None:
        self._folders, self._skipped = [folder for folder in tree.folders if folder.size], len(tree.root)
        *self._starts, self.size = itertools.accumulate([folder.size for folder in self._folders], initial=0)
        self._names = _haystacks((folder.names for folder in self._folders), "/")

    @cached_property
    def _paths(self) -> Haystacks:
        """Not needed while a query is short enough to match many names."""
        places = ((folder.path[self._skipped :], folder.names) for folder in self._folders)
        return _haystacks((place + names.replace("/", "\0" + place) for place, names in places), "\0")

    def best(self, root: str, query: str) -> list[FuzzyFileSearchResult]:
        words = _plain(query).split()
        if not words:
            return []
        matcher = Matcher.from_patterns([Pattern(word) for word in words], casing="ignore", max_items=_CANDIDATES)
        scores = {match.index: match.score + _IN_THE_NAME for match in matcher.match_list(self._names)}
        if len(scores) < MAX_RESULTS:
            scores = {match.index: match.score for match in matcher.match_list(self._paths)} | scores
        elif len(words) == 1:
            # Among thousands of equal scores, "main.py" must not lose its place to "main_17.py".
            stems = Matcher(f"{words[0]}.", casing="ignore", matching="prefix", max_items=MAX_RESULTS)
            least = min(scores.values())
            scores = {match.index: least for match in stems.match_list(self._names)} | scores
        found = in_order(self._results(root, scores, " ".join(words).lower()))
        _mark_matches(matcher, found)
        return found

    def _results(self, root: str, scores: dict[int, int], typed: str) -> list[FuzzyFileSearchResult]:
        results: list[FuzzyFileSearchResult] = []
        listed: dict[int, tuple[str, list[str], int]] = {}
        for index, score in scores.items():
            if (at := bisect.bisect(self._starts, index) - 1) not in listed:
                folder = self._folders[at]
                listed[at] = folder.path[self._skipped :], folder.names.split("/"), folder.size - len(folder.children)
            (place, names, files), offset = listed[at], index - self._starts[at]
            name = names[offset]
            plain = _plain(name).lower()
            results.append(
                {
                    "root": root,
                    "path": place + name,
                    "match_type": "file" if offset < files else "directory",
                    "file_name": name,
                    "score": score + _WHOLE_NAME if typed in (plain, plain.rpartition(".")[0]) else score,
                    "indices": [],
                }
            )
        return results


def in_order(found: list[FuzzyFileSearchResult]) -> list[FuzzyFileSearchResult]:
    return sorted(found, key=lambda each: (-each["score"], len(each["path"]), each["path"]))[:MAX_RESULTS]


def _mark_matches(matcher: Matcher, found: list[FuzzyFileSearchResult]) -> None:
    """Gives each result the matched characters of its path. The matcher counts the bytes of the plain form."""
    texts = [each["file_name" if each["score"] >= _IN_THE_NAME else "path"] for each in found]
    plains = [*map(_plain, texts)]
    for match in matcher.match_list_indices(plains):
        result, text, plain = found[match.index], texts[match.index], plains[match.index]
        owners: Sequence[int] = range(len(result["path"]) - len(text), len(result["path"]))
        if len(plain) != len(text) or not plain.isascii():
            owners = [index for index, char in zip(owners, text, strict=True) for _ in _plain(char).encode()]
        result["indices"] = sorted(set(map(owners.__getitem__, match.indices)))
