"""Permission profiles and sandbox modes, as the policies that the sandbox enforces."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.config.document import ConfigError
from appserver.config.shapes import absolute
from appserver.config.tables import Table, lookup, merge

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.permissions import ActivePermissionProfile, SandboxMode, SandboxPolicy

READ_ONLY, WORKSPACE, FULL_ACCESS = BUILT_IN = (":read-only", ":workspace", ":danger-full-access")
_PARENTS: Table = {
    READ_ONLY: {"filesystem": {":root": "read"}},
    WORKSPACE: {
        "filesystem": {":root": "read", ":workspace_roots": {".": "write"}, ":tmpdir": "write", ":slash_tmp": "write"}
    },
}
SANDBOX_MODES = {
    "readOnly": "read-only",
    "workspaceWrite": "workspace-write",
    "dangerFullAccess": "danger-full-access",
    "externalSandbox": "external-sandbox",
}


class Permissions(NamedTuple):
    sandbox: SandboxPolicy
    profile: ActivePermissionProfile | None = None


def profile_ids(config: Config) -> list[str]:
    return [*BUILT_IN, *sorted(config.get("permissions", default={}))]


def choose(config: Config, cwd: str, *, mode: SandboxMode | None = None, profile: str | None = None) -> Permissions:
    """What `mode` or `profile` means. With neither, the highest layer that names one decides."""
    for layer in () if mode or profile else reversed(config.layers):
        profile, mode = layer.values.get("default_permissions"), layer.values.get("sandbox_mode")
        if profile or mode:
            break
    if mode and not profile:
        return Permissions(_of_mode(mode, config.get("sandbox_workspace_write", default={}), cwd))
    profile = profile or config.requirements.get("default_permissions")
    if not profile and config.trust and config.get("sandbox_workspace_write"):
        return choose(config, cwd, mode="workspace-write")
    profile = profile or (WORKSPACE if config.trust else READ_ONLY)
    if profile in BUILT_IN:
        modes = {READ_ONLY: "read-only", WORKSPACE: "workspace-write", FULL_ACCESS: "danger-full-access"}
        return Permissions(_of_mode(modes[profile], {}, cwd), {"id": profile, "extends": None})
    table = _flattened(config, profile)
    return Permissions(_of_profile(table, cwd), {"id": profile, "extends": table.get("extends")})


def refusal(config: Config, chosen: Permissions) -> str | None:
    """Why the administrator does not allow these permissions."""
    requirements, kind = config.requirements, chosen.sandbox["type"]
    if (listed := requirements.get("allowed_permission_profiles")) is not None:
        allowed = [name for name, is_allowed in listed.items() if is_allowed]
        # A bare policy counts as the built-in profile that it equals.
        bare = {name: _of_mode(mode, {}, "/") for name, mode in zip(BUILT_IN, SANDBOX_MODES.values(), strict=False)}
        name = chosen.profile["id"] if chosen.profile else next((n for n in bare if bare[n] == chosen.sandbox), kind)
        if name not in allowed:
            return requirements.not_allowed("permission_profile", name, allowed)
    if kind in ("dangerFullAccess", "externalSandbox") and requirements.get("permissions", "filesystem", "deny_read"):
        return requirements.not_allowed("sandbox_mode", SANDBOX_MODES[kind], ["read-only", "workspace-write"])
    if kind in ("readOnly", "workspaceWrite") and chosen.sandbox.get("networkAccess") and requirements.limits_network():
        return requirements.not_allowed("network_access", "true", ["false"])
    return requirements.refusal("sandbox_mode", SANDBOX_MODES[kind])


def is_usable(config: Config, profile: str) -> bool:
    try:
        return refusal(config, choose(config, "/", profile=profile)) is None
    except ConfigError:
        return False


def permitted(config: Config, chosen: Permissions, cwd: str) -> Permissions:
    """`chosen`, or the administrator's default when that is not allowed."""
    if not (reason := refusal(config, chosen)):
        return chosen
    default = config.requirements.get("default_permissions")
    offline: Any = {**chosen.sandbox, "networkAccess": False} if chosen.sandbox.get("networkAccess") is True else None
    if offline and not refusal(config, chosen := Permissions(offline, chosen.profile)):
        return chosen
    for fallback in (choose(config, cwd, mode="read-only", profile=default), choose(config, cwd, mode="read-only")):
        if not refusal(config, fallback):
            return fallback
    raise ConfigError(reason)


def _of_mode(mode: str, table: Table, cwd: str) -> SandboxPolicy:
    if mode == "danger-full-access":
        return {"type": "dangerFullAccess"}
    if mode == "read-only":
        return {"type": "readOnly", "networkAccess": False}
    return {
        "type": "workspaceWrite",
        "writableRoots": [absolute(root, os.path.abspath(cwd)) for root in table.get("writable_roots", ())],
        "networkAccess": table.get("network_access", False),
        "excludeTmpdirEnvVar": table.get("exclude_tmpdir_env_var", False),
        "excludeSlashTmp": table.get("exclude_slash_tmp", False),
    }


def _of_profile(table: Table, cwd: str) -> SandboxPolicy:
    network, cwd = table.get("network", {}), os.path.abspath(cwd)
    # As with the requirements, a list of domains means no network.
    online = network.get("enabled", False) and network.get("domains", {"*": "allow"}) == {"*": "allow"}
    writable = [path for path, access in _entries(table, [cwd]).items() if access == "write"]
    if not writable:
        return {"type": "readOnly", "networkAccess": online}
    temporary = {name: lookup(table, ("filesystem", name)) == "write" for name in (":tmpdir", ":slash_tmp")}
    implied = [cwd, *(path for name in temporary if temporary[name] for path in places_of(name, []) or ())]
    return {
        "type": "workspaceWrite",
        "writableRoots": sorted(path for path in writable if path not in implied),
        "networkAccess": online,
        "excludeTmpdirEnvVar": not temporary[":tmpdir"],
        "excludeSlashTmp": not temporary[":slash_tmp"],
    }


def _flattened(config: Config, name: str, children: tuple[str, ...] = ()) -> Table:
    """A profile's table, on top of those that it extends."""
    if name in _PARENTS:
        return dict(_PARENTS[name])
    if name in children:
        raise ConfigError(f"permissions profile inheritance cycle detected: {' -> '.join((*children, name))}")
    table: Table | None = None if name.startswith(":") else config.get("permissions", name)
    if table is None:
        kind = "unknown built-in" if name.startswith(":") else "undefined"
        subject = f"permissions profile `{children[-1]}` extends" if children else "default_permissions refers to"
        raise ConfigError(f"{subject} {kind} profile `{name}`")
    return merge(_flattened(config, table["extends"], (*children, name)), table) if "extends" in table else table


def _entries(table: Table, roots: Sequence[str]) -> dict[str, str]:
    """The access that a profile gives to each path or pattern."""
    own_roots = [absolute(root, roots[0]) for root, on in table.get("workspace_roots", {}).items() if on and roots]
    entries: dict[str, str] = {}
    for key, value in table.get("filesystem", {}).items():
        if key == "glob_scan_max_depth":
            continue
        places = places_of(key, [*roots, *own_roots])
        for subpath, access in (value if isinstance(value, dict) else {".": value}).items():
            if places is None and access in ("deny", "none"):
                raise ConfigError(f"unknown filesystem path `{key}` in a permissions profile: its limit cannot be kept")
            entries |= {absolute(subpath, place): "deny" if access == "none" else access for place in places or ()}
    return entries


def places_of(key: str, roots: list[str]) -> list[str] | None:
    """None for a special name that we do not know."""
    if not key.startswith(":"):
        if not os.path.isabs(path := os.path.expanduser(key)):
            raise ConfigError(f"filesystem path `{key}` must be absolute, use `~/...`, or start with `:`")
        return [path]
    system = ["/bin", "/sbin", "/usr", "/etc", "/lib", "/lib64", "/nix/store", "/System", "/Library"]
    tmpdir = [os.environ["TMPDIR"]] if os.environ.get("TMPDIR") else []
    places = {":root": ["/"], ":minimal": system, ":slash_tmp": ["/tmp"], ":tmpdir": tmpdir}
    return (places | {":workspace_roots": roots, ":project_roots": roots}).get(key)


def _active_table(config: Config, profile: ActivePermissionProfile | None) -> Table | None:
    return _flattened(config, profile["id"]) if profile and profile["id"] not in BUILT_IN else None


def _access(entries: dict[str, str], path: str) -> str:
    """The nearest entry decides."""
    while path not in entries and path != "/":
        path = os.path.dirname(path)
    return entries.get(path, "deny")


def read_only_paths(config: Config, roots: Sequence[str], profile: ActivePermissionProfile | None) -> list[str]:
    if (table := _active_table(config, profile)) is None:
        return []
    entries = _entries(table, roots)
    carved = [
        path for path in entries if entries[path] == "read" and _access(entries, os.path.dirname(path)) == "write"
    ]
    return carved + [root for root in roots if _access(entries, root) == "read"]


def denials(config: Config, roots: Sequence[str], profile: ActivePermissionProfile | None) -> tuple[set[str], set[str]]:
    required = config.requirements.get("permissions", "filesystem", "deny_read", default=[])
    table = _active_table(config, profile)
    if table is None and not required:
        return set(), set()
    from appserver.config.denials import denied_paths

    entries = {"/": "read"} if table is None else _entries(table, roots)
    return denied_paths(entries, required, lookup(table, ("filesystem", "glob_scan_max_depth")))
