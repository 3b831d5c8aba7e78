"""The merged configuration, and typed reads from it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from appserver.protocol.config import ConfigLayerSource
    from appserver.protocol.permissions import AskForApproval, SandboxMode, SandboxPolicy

Table = dict[str, Any]


class Layer(NamedTuple):
    source: ConfigLayerSource
    values: Table


def merge(base: Table, over: Table) -> Table:
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        merged[key] = merge(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged


class Config:
    """Never changes. While no file does, the store returns the same object, so callers may cache by identity."""

    def __init__(self, layers: list[Layer]) -> None:
        """Later layers win."""
        self.layers = layers
        self.values: Table = {}
        for layer in layers:
            self.values = merge(self.values, layer.values)

    def get(self, *path: str, default: Any = None) -> Any:
        value: Any = self.values
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return default if value is None else value

    def feature(self, name: str, default: bool = False) -> bool:
        return bool(self.get("features", name, default=default))

    def approval_policy(self) -> AskForApproval:
        policy = self.get("approval_policy", default="on-request")
        return "on-request" if policy == "on-failure" else policy

    def sandbox_policy(self, mode: SandboxMode | None = None) -> SandboxPolicy:
        mode = mode or self.get("sandbox_mode")
        if mode == "danger-full-access":
            return {"type": "dangerFullAccess"}
        if mode != "workspace-write":
            return {"type": "readOnly", "networkAccess": False}
        table = self.get("sandbox_workspace_write", default={})
        return {
            "type": "workspaceWrite",
            "writableRoots": table.get("writable_roots", []),
            "networkAccess": table.get("network_access") is True,
            "excludeTmpdirEnvVar": table.get("exclude_tmpdir_env_var", False),
            "excludeSlashTmp": table.get("exclude_slash_tmp", False),
        }
