"""The marketplaces that requirements.toml allows."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from appserver.extensions.documents import Json, table, trimmed
from appserver.extensions.plugins.sources import MarketplaceSource, git_url
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config

# Only the backend, and Codex's copy of its catalogue, go by these names.
RESERVED = re.compile(r"openai-(api-)?curated(-remote)?|created-by-me-remote|workspace-(directory|shared-with-me.*)")
_HOST = re.compile(r"(?:\w+://)?(?:[^/?#\\]*@)?([^/:?#\\]*)")


def is_restricted(config: Config) -> bool:
    return config.requirements.get("marketplaces", "restrict_to_allowed_sources") is True


def _allows(config: Config, source: MarketplaceSource) -> bool:
    rules = table(config.requirements.get("marketplaces", "allowed_sources")).values()
    return not is_restricted(config) or any(_matches(table(rule), source) for rule in rules)


def _matches(rule: Json, source: MarketplaceSource) -> bool:
    match rule:
        case {"source": "local", "path": str(path)} if not source.is_git:
            return os.path.realpath(path) == os.path.realpath(source.location)
        case {"source": "git", "url": str(url)} if source.is_git:
            same = (git_url(url.strip().rstrip("/")) or url) == (git_url(source.location) or source.location)
            return same and trimmed(rule.get("ref")) in (None, source.ref)
        case {"source": "host_pattern", "host_pattern": str(pattern)} if source.is_git:
            host = _HOST.match(source.location)
            try:
                return bool(host and host[1] and re.search(pattern, host[1].lower()))
            except re.error:
                return False
    return False


def check_source(config: Config, source: MarketplaceSource) -> None:
    if not _allows(config, source):
        raise RpcError(f"marketplace source `{source}` is not allowed by requirements from {config.requirements.path}")


def allows_plugin(config: Config, plugin_id: str) -> bool:
    if not is_restricted(config):
        return True
    name = plugin_id.rpartition("@")[2]
    configured = config.get("marketplaces", name)
    return _allows(config, MarketplaceSource.configured(configured)) if configured else bool(RESERVED.fullmatch(name))


def allows_marketplace(config: Config, home: str, name: str, root: str) -> bool:
    """Any folder can claim an allowed name, so it must also be in that marketplace's place."""
    if RESERVED.fullmatch(name):
        return root == f"{home}/.tmp/plugins"
    if not is_restricted(config):
        return True
    source = MarketplaceSource.configured(configured := config.get("marketplaces", name))
    return bool(configured) and _allows(config, source) and root == source.root(home, name)
