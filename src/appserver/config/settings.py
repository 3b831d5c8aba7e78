"""The merged configuration, and typed reads from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.config import permissions
from appserver.config.features import FEATURES, FORMER_NAMES
from appserver.config.requirements import Requirements, canonical
from appserver.config.tables import Table as Table
from appserver.config.tables import lookup
from appserver.config.tables import merge as merge

if TYPE_CHECKING:
    from appserver.protocol.config import ConfigLayerMetadata, ConfigLayerSource
    from appserver.protocol.permissions import ActivePermissionProfile, AskForApproval


class Layer(NamedTuple):
    source: ConfigLayerSource
    values: Table
    # The values before their paths were made absolute.
    written: Table

    def metadata(self) -> ConfigLayerMetadata:
        return {"name": self.source, "version": version_of(self.written)}


def version_of(values: Table) -> str:
    """Of the values, as in Codex, so that a changed comment is no conflict."""
    import hashlib

    return "sha256:" + hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)).hexdigest()


class Config:
    """Never changes. While no file does, the store returns the same object, so callers may cache by identity."""

    def __init__(
        self, layers: list[Layer], requirements: Requirements, runtime_features: Table, trust: str | None = None
    ) -> None:
        """Later layers win. `trust` is the user's word on the project."""
        self.layers, self.requirements, self.trust = layers, requirements, trust
        values: Table = {"features": runtime_features} if runtime_features else {}
        for layer in layers:
            values = merge(values, layer.values)
        self.values = requirements.imposed_on(values)
        # The `.codex` folders that apply, from the project's root down. Only trusted ones do.
        self.project_dirs = [layer.source["dotCodexFolder"] for layer in layers if layer.source["type"] == "project"]

    def get(self, *path: str, default: Any = None) -> Any:
        value = lookup(self.values, path)
        return default if value is None else value

    def feature(self, name: str, default: bool | None = None) -> bool:
        value = self.get("features", name, default=self.get("features", FORMER_NAMES.get(name, name)))
        value = value.get("enabled") if isinstance(value, dict) else value
        if value is None:
            value = name in FEATURES and FEATURES[name].default if default is None else default
        return bool(value)

    def approval_policy(self) -> AskForApproval:
        default = "untrusted" if self.trust == "untrusted" else "on-request"
        policy: AskForApproval = canonical(self.get("approval_policy", default=default))
        return policy

    def denials(self, roots: Sequence[str], profile: ActivePermissionProfile | None) -> tuple[set[str], set[str]]:
        """The real paths that sandboxed work may neither read nor write, and the exceptions inside them.

        `roots` and `profile` are the thread's `workspace_roots` and `permission_profile`.
        """
        return permissions.denials(self, roots, profile)

    def read_only_paths(self, roots: Sequence[str], profile: ActivePermissionProfile | None = None) -> list[str]:
        """What stays read-only although a writable root is or holds it. A writable root inside one is writable."""
        return permissions.read_only_paths(self, roots, profile)
