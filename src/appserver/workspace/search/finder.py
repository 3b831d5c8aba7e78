"""Runs searches off the event loop, on trees that are kept while someone types."""

from __future__ import annotations

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.workspace.search.ranking import Ranking, in_order
from appserver.workspace.search.tree import Tree

if TYPE_CHECKING:
    from appserver.protocol.search import FuzzyFileSearchResult
    from appserver.runtime.app import App

MAX_QUERY_CHARACTERS = 1024
MAX_ROOTS = 256
_KEEP_SECONDS = 120
# Up to these sizes, a short query costs about as much as a hop to a thread.
_FEW_FOLDERS, _FEW_ENTRIES, _FEW_CHARACTERS = 64, 2048, 32


class _Root:
    def __init__(self, path: str) -> None:
        self._tree = Tree(path)
        self._ranking: Ranking | None = None
        self._lock = threading.Lock()
        self.expiry: asyncio.TimerHandle | None = None

    def search_at_once(self, given: str, query: str) -> list[FuzzyFileSearchResult] | None:
        """None when it would take a wait, a folder's reading or much work."""
        if len(query) > _FEW_CHARACTERS or not self._lock.acquire(blocking=False):
            return None
        try:
            tree, ranking = self._tree, self._ranking
            if ranking and ranking.size <= _FEW_ENTRIES and len(tree.folders) <= _FEW_FOLDERS and tree.is_current():
                return ranking.best(given, query)
            return None
        finally:
            self._lock.release()

    def search(self, given: str, query: str, abandoned: threading.Event) -> list[FuzzyFileSearchResult]:
        with self._lock:
            if self._tree.refresh(abandoned.is_set):
                self._ranking = None
            if abandoned.is_set():
                return []
            self._ranking = self._ranking or Ranking(self._tree)
            return self._ranking.best(given, query)


class Finder:
    def __init__(self, _app: App) -> None:
        self._roots: dict[str, _Root] = {}
        # Its own threads, so that a burst of keystrokes on a large tree delays no sync of a turn.
        self._threads = ThreadPoolExecutor(2, "search")

    async def search(self, roots: list[str], query: str) -> list[FuzzyFileSearchResult]:
        """A cancelled search keeps the folders that it has read, so the next goes on from there."""
        check_limits(roots, query)
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        found: list[FuzzyFileSearchResult] = []
        try:
            for given in dict.fromkeys(roots):
                root = self._keep(os.path.abspath(given))
                if len(roots) > 1 or (best := root.search_at_once(given, query)) is None:
                    best = await loop.run_in_executor(self._threads, root.search, given, query, abandoned)
                found += best
        finally:
            abandoned.set()
        return in_order(found)

    def _keep(self, path: str) -> _Root:
        root = self._roots[path] = self._roots.get(path) or _Root(path)
        if root.expiry:
            root.expiry.cancel()
        root.expiry = asyncio.get_running_loop().call_later(_KEEP_SECONDS, self._roots.pop, path)
        return root

    async def aclose(self) -> None:
        for root in self._roots.values():
            if root.expiry:
                root.expiry.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)


def check_limits(roots: list[str], query: str) -> None:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise RpcError(f"a query may have {MAX_QUERY_CHARACTERS} characters at most")
    if len(roots) > MAX_ROOTS:
        raise RpcError(f"a search may have {MAX_ROOTS} roots at most")
    if any("\0" in root for root in roots):
        raise RpcError("a root may not hold a NUL character")
