"""Where plugins and marketplaces come from. What passes here cannot be taken for a command-line option."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from appserver.extensions.documents import Json, string, strings, table, trimmed
from appserver.extensions.plugins.layout import marketplace_clone
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.protocol.plugins import PluginSource

_SHORTHAND = re.compile(r"(?![-.])[\w.-]+/[\w.-]+", re.ASCII)
_GIT_URL = re.compile(r"(?:https?://|ssh://(?!-)|git@(?!-)[^/:]+:|file://)[^\0\n]+")
_NPM_PACKAGE = re.compile(r"@[\w-][\w.-]*/[\w-][\w.-]*|[^\W_][\w.-]*", re.ASCII)
_NPM_REGISTRY = re.compile(r"https://[^/@?#\s]+(/[^?#\s]*)?")


class MarketplaceSource(NamedTuple):
    """A `[marketplaces.<name>]` table."""

    is_git: bool
    location: str
    ref: str | None = None
    sparse_paths: tuple[str, ...] = ()

    @classmethod
    def configured(cls, given: object) -> MarketplaceSource:
        settings = table(given)
        is_git, location = settings.get("source_type") != "local", string(settings.get("source")) or ""
        return cls(is_git, location, trimmed(settings.get("ref")), tuple(strings(settings.get("sparse_paths"))))

    @classmethod
    def parse(cls, given: str, ref: str | None = None, sparse_paths: Sequence[str] = ()) -> MarketplaceSource:
        """A folder, `owner/repo[@ref]`, or a git URL with an optional `#ref`."""
        if not (given := given.strip()) or "\0" in given:
            raise RpcError("marketplace source must not be empty")
        if given.startswith(("/", "./", "../", "~/")) or given in (".", ".."):
            if ref or sparse_paths:
                raise RpcError(f"{'--ref' if ref else '--sparse'} is only supported for git marketplace sources")
            path = os.path.realpath(os.path.expanduser(given))
            if os.path.isfile(path):
                raise RpcError("local marketplace source must be a directory, not a file")
            if not os.path.isdir(path):
                raise RpcError(f"failed to resolve local marketplace source path: there is no folder {path}")
            return cls(False, path)
        location, _, suffix = given.partition("#" if "#" in given or _GIT_URL.fullmatch(given) else "@")
        if not (url := git_url(location.rstrip("/"))):
            raise RpcError(
                "invalid marketplace source format; expected owner/repo, a git URL, or a local marketplace path"
            )
        return cls(True, url, trimmed(ref) or trimmed(suffix), tuple(sparse_paths))

    def root(self, home: str, name: str) -> str:
        return marketplace_clone(home, name) if self.is_git else os.path.abspath(self.location)

    def settings(self) -> Json:
        optional = {"ref": self.ref, "sparse_paths": list(self.sparse_paths)}
        required = {"source_type": "git" if self.is_git else "local", "source": self.location}
        return required | {key: value for key, value in optional.items() if value}

    def __str__(self) -> str:
        return f"{self.location}#{self.ref}" if self.ref else self.location


def git_url(given: str) -> str | None:
    if not _GIT_URL.fullmatch(given):
        if not _SHORTHAND.fullmatch(given):
            return None
        given = f"https://github.com/{given}"
    return f"{given.rstrip('/').removesuffix('.git')}.git" if given.startswith("https://github.com/") else given


def plugin_source(given: object, root: str) -> PluginSource:
    """The `source` of an entry in the marketplace at `root`. Raises ValueError."""
    fields = {"source": "local", "path": given} if isinstance(given, str) else table(given)
    kind, path = fields.get("source"), trimmed(fields.get("path"))
    if kind == "local" and path and (path == "." or path.startswith("./")):
        return {"type": "local", "path": os.path.normpath(f"{root}/{_contained(path)}")}
    if kind == "url" or (kind == "git-subdir" and path):
        url = trimmed(fields.get("url")) or ""
        if url.startswith("./"):
            url = os.path.normpath(f"{root}/{_contained(url)}")
        if not (address := url if url.startswith("/") and "\0" not in url else git_url(url)):
            raise ValueError(f"invalid git plugin source url: {url}")
        folder = _contained(path).removeprefix("./") if path and path not in (".", "./") else None
        ref, sha = trimmed(fields.get("ref")), trimmed(fields.get("sha"))
        return {"type": "git", "url": address, "path": folder, "refName": ref, "sha": sha}
    if kind == "npm":
        package, version, registry = (trimmed(fields.get(key)) for key in ("package", "version", "registry"))
        # npm reads these as files or as addresses.
        spec = f"{package}@{version or ''}"
        if (
            not package
            or not _NPM_PACKAGE.fullmatch(package)
            or re.search(r"@\.|@[^@]*[/\\:\0][^@]*$|\.(tgz|tar|gz)(@|$)", spec)
        ):
            raise ValueError(f"invalid npm plugin source: {spec}")
        if "@" in (version or "") or (registry and not _NPM_REGISTRY.fullmatch(registry)):
            raise ValueError(f"invalid npm plugin source version or registry: {spec}")
        return {"type": "npm", "package": package, "version": version, "registry": registry}
    raise ValueError("unsupported plugin source")


def _contained(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or "\0" in path:
        raise ValueError(f"plugin source path must stay within its root: {path}")
    return path
