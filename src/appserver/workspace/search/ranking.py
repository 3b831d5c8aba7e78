"""Ranks a tree's entries for a query: matches in a name first, then matches anywhere in a path. No I/O."""

from __future__ import annotations

import bisect
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from frizbee import Haystacks, Matcher, Pattern

if TYPE_CHECKING:
    from appserver.protocol.search import FuzzyFileSearchResult
    from appserver.workspace.search.tree import Tree

MAX_RESULTS = 50
_CANDIDATES = 4 * MAX_RESULTS
_FEW_LETTERS = 32
_ASCII = bytes(range(128))
_IN_THE_NAME = 1 << 16
_WHOLE_NAME = 1 << 17
_ACCENTS = re.compile("[\u0300-\u036f]")


def _plain(text: str) -> str:
    """People type "resume" for "résumé"."""
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", text))


def _all_plain(texts: list[str]) -> list[str]:
    """A tree has few accented letters among very many, so replacing each letter at once is much quicker."""
    whole = "/".join(texts)
    letters = set(whole.encode().translate(None, _ASCII).decode())
    changed = {char: plain for char in letters if (plain := _plain(char)) != char}
    if len(changed) > _FEW_LETTERS:
        return [*map(_plain, texts)]
    for char, plain in changed.items():
        whole = whole.replace(char, plain)
    return whole.split("/") if changed else texts


class Ranking:
    def __init__(self, tree: Tree) -> None:
        self._folders: list[tuple[str, list[str], list[str]]] = []
        self._starts: list[int] = []
        self.size = 0
        for folder in tree.folders:
            if folder.files or folder.subfolders:
                place = folder.path[len(tree.root) :]
                self._starts.append(self.size)
                self.size += len(folder.files) + len(folder.subfolders)
                self._folders.append((place, folder.files, folder.subfolders))
        self._plain_names = _all_plain(["\0".join(files + subfolders) for _, files, subfolders in self._folders])
        self._names = Haystacks()
        for names in self._plain_names:
            self._names.extend(names.split("\0"))

    @cached_property
    def _paths(self) -> Haystacks:
        """Not needed while a query is short enough to match many names."""
        paths = Haystacks()
        for (place, _, _), names in zip(self._folders, self._plain_names, strict=True):
            prefix = _plain(place)
            paths.extend((prefix + names.replace("\0", "\0" + prefix)).split("\0"))
        return paths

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
        for index, score in scores.items():
            at = bisect.bisect(self._starts, index) - 1
            (place, files, subfolders), offset = self._folders[at], index - self._starts[at]
            name = files[offset] if offset < len(files) else subfolders[offset - len(files)]
            plain = _plain(name).lower()
            results.append(
                {
                    "root": root,
                    "path": place + name,
                    "match_type": "file" if offset < len(files) else "directory",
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
