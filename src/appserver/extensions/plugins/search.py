"""Ranks plugins against a search term."""

from __future__ import annotations

import re
from operator import itemgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.protocol.plugins import PluginMarketplaceEntry, PluginSearchResult, PluginSearchScope, PluginSummary

_MAX_LOCAL_RESULTS = 100
_NO_MATCH = 6
_BUILT_IN = re.compile("openai-(api-)?curated(-remote)?|openai-bundled(-alpha)?|openai-primary-runtime|codex-official")
_WORD = re.compile(r"[^\W_]+")


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.lower()))


def _rank(plugin: PluginSummary, term: str) -> int:
    title = (plugin["interface"] and plugin["interface"]["displayName"]) or ""
    text = f"{plugin['name']} {title} {' '.join(plugin['keywords'])}"
    # Most plugins lack even the first word, and splitting theirs is the slow part.
    if not term or term.partition(" ")[0] not in text.lower() or term not in _words(text):
        return _NO_MATCH
    title, name = _words(title), _words(plugin["name"])
    starts, holds = title.startswith(term) or name.startswith(term), term in title or term in name
    return [term == title, term == name, starts, holds, term in map(_words, plugin["keywords"]), True].index(True)


def result(plugin: PluginSummary, marketplace_path: str | None) -> PluginSearchResult:
    """A search does not say what is enabled."""
    name = plugin["id"].rpartition("@")[2]
    return {"plugin": {**plugin, "enabled": False}, "marketplaceName": name, "marketplacePath": marketplace_path}


def first_page(
    term: str, scope: PluginSearchScope | None, local: list[PluginMarketplaceEntry], remote: list[PluginSearchResult]
) -> list[PluginSearchResult]:
    """The local matches among the backend's, best first. A local copy of a remote result is not shown twice."""
    term, by_remote_id = _words(term), {each["plugin"]["remotePluginId"]: each["plugin"] for each in remote}
    matches = []
    for marketplace in local:
        if scope not in (None, "global" if _BUILT_IN.fullmatch(marketplace["name"]) else "personal"):
            continue
        for plugin in marketplace["plugins"]:
            if plugin["shareContext"] and (twin := by_remote_id.get(plugin["shareContext"]["remotePluginId"])):
                twin["installed"], twin["localVersion"] = plugin["installed"], plugin["localVersion"]
            elif (rank := _rank(plugin, term)) < _NO_MATCH:
                matches.append((rank, plugin, marketplace["path"]))
    best = [result(plugin, path) for _, plugin, path in sorted(matches, key=itemgetter(0))[:_MAX_LOCAL_RESULTS]]
    return sorted([*best, *remote], key=lambda each: _rank(each["plugin"], term))
