"""A sandbox policy, resolved to real paths. Commands and patches answer to the same one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from appserver.config.permissions import Permissions
    from appserver.config.settings import Config

# What these hold decides what runs outside the sandbox later.
PROTECTED_NAMES = (".git", ".codex", ".agents", ".aws")
_CREDENTIALS = ("auth.json", ".credentials.json", ".env")

T = TypeVar("T")
Mode = Literal["write", "read", "deny"]
_RANKS = {"deny": 0, "read": 1, "write": 2}


class SandboxError(Exception):
    """The sandbox cannot be set up, so the command did not run."""


class Grant(NamedTuple):
    """What the user has allowed beyond the policy. The paths are real."""

    writable: tuple[str, ...] = ()
    network: bool = False
    # The exceptions that they made: what stays read-only, and paths or patterns to hide, each with how deep to search.
    read_only: tuple[str, ...] = ()
    denied: tuple[tuple[str, int | None], ...] = ()

    def plus(self, other: Grant) -> Grant:
        read_only = (*(path for path in self.read_only if path not in other.writable), *other.read_only)
        writable, denied = self.writable + other.writable, self.denied + other.denied
        return Grant(_unique(writable), self.network or other.network, _unique(read_only), _unique(denied))


def _unique(values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def lineage(path: str) -> Iterator[str]:
    """An absolute path, then each folder above it."""
    while path:
        yield path
        path = "" if path == "/" else path.rpartition("/")[0] or "/"


class Access(NamedTuple):
    # By real path. The nearest entry at or above a path decides, and "/" always has one.
    modes: Mapping[str, Mode]
    network: bool
    # Why commands cannot be held to this, if so.
    flaw: str | None = None
    # What the configuration denies, which no approval opens.
    denied: frozenset[str] = frozenset()

    def mode(self, real_path: str) -> Mode:
        return next(self.modes[each] for each in lineage(real_path) if each in self.modes)

    def mode_in_any_case(self, real_path: str) -> Mode:
        """For what the server does by itself, on a file system where `.GIT` may be `.git`."""
        # A command has a /proc of its own. The server's shows its environment, with the providers' keys.
        if real_path.startswith("/proc/"):
            return "deny"
        strictest_last = sorted(self.modes.items(), key=lambda entry: -_RANKS[entry[1]])
        folded = Access({path.casefold(): mode for path, mode in strictest_last}, False)
        return min(self.mode(real_path), folded.mode(real_path.casefold()), key=_RANKS.__getitem__)

    def is_reopened(self, real_path: str) -> bool:
        """Whether this is an exception inside a denied folder."""
        return self.mode(os.path.dirname(real_path)) == "deny" and self.mode(real_path) != "deny"

    def covers(self, other: Access | None) -> bool:
        """Whether `other` allows nothing that this does not."""
        if other is None or other.network > self.network:
            return False
        return all(_RANKS[other.mode(path)] <= _RANKS[self.mode(path)] for path in (*self.modes, *other.modes))

    def lifted(self) -> Access | None:
        """What is left once the user lets a command out: denied paths stay denied."""
        denied: dict[str, Mode] = dict.fromkeys(self.denied, "deny")
        reopened: dict[str, Mode] = dict.fromkeys(filter(self.is_reopened, self.modes), "write")
        return Access({"/": "write", **denied, **reopened}, True, denied=self.denied) if denied else None


def credential_files(home: str) -> list[str]:
    """The real paths of the files in Codex's home that no sandboxed work may read."""
    return [os.path.realpath(os.path.join(home, name)) for name in _CREDENTIALS]


def visibility(hidden: set[str], reopened: set[str]) -> Access:
    """What may be read, given `Config.denials`."""
    return Access({"/": "read", **dict.fromkeys(reopened, "read"), **dict.fromkeys(hidden, "deny")}, False)


def resolve(
    config: Config, permissions: Permissions, workspace: Sequence[str], home: str, grant: Grant
) -> Access | None:
    """None means that we apply no sandbox. `home` is Codex's."""
    policy, profile = permissions
    if policy["type"] == "dangerFullAccess" or policy["type"] == "externalSandbox":
        return None
    roots: list[str] = []
    temporary: list[str] = []
    if policy["type"] == "workspaceWrite":
        roots = [root for root in (*workspace, *policy.get("writableRoots", ())) if "\0" not in root]
        if not policy.get("excludeSlashTmp"):
            temporary.append("/tmp")
        if not policy.get("excludeTmpdirEnvVar") and os.path.isabs(folder := os.environ.get("TMPDIR", "")):
            temporary.append(folder)
    hidden, reopened = config.denials(workspace, profile)
    granted = grant.writable
    for pattern, depth in grant.denied:
        from appserver.config.denials import denied_paths

        hidden |= denied_paths({pattern: "deny", "/": "read"}, [], depth)[0]
    real = {root: os.path.realpath(root) for root in dict.fromkeys([*roots, *granted, *temporary])}
    protected = [
        os.path.join(root, name)
        for root in dict.fromkeys(real[each] for each in (*roots, *granted) if os.path.isdir(each))
        for name in PROTECTED_NAMES
        if not root.endswith("/.git")
    ]
    linked = [path for path in protected if os.path.islink(path)]
    behind = [*map(os.path.realpath, linked), *(each for path in protected for each in _git_folders(path))]

    modes: dict[str, Mode] = dict.fromkeys(["/", os.path.realpath(home), *protected, *behind], "read")
    modes.update(dict.fromkeys(real.values(), "write"))
    modes.update(dict.fromkeys(map(os.path.realpath, config.read_only_paths(workspace, profile)), "read"))
    modes.update(dict.fromkeys((real[path] for path in granted), "write"))
    modes.update(dict.fromkeys(grant.read_only, "read"))
    modes.update(dict.fromkeys(credential_files(home), "deny"))
    if hidden:
        visible = visibility(hidden, reopened)
        modes.update({path: "read" for path in reopened - modes.keys() if visible.is_reopened(path)})
        modes = {path: mode for path, mode in modes.items() if visible.mode(path) != "deny"}
        modes.update(dict.fromkeys(hidden, "deny"))
    access = Access(modes, bool(policy.get("networkAccess")) or grant.network, None, frozenset(hidden))

    # A mount cannot pin a link, and a command that redirected one of these would choose its own limits.
    to_roots = [link for root in real if real[root] != root for link in _links(root)]
    for link in (*to_roots, *linked):
        if access.mode(os.path.dirname(link)) == "write":
            if link in to_roots:
                modes = {path: "read" if mode == "write" else mode for path, mode in modes.items()}
            return access._replace(modes=modes, flaw=f"{link} is a symbolic link, which a command could redirect")
    return access


def _links(path: str, depth: int = 0) -> Iterator[str]:
    """Where each symbolic link on the way to `path` really is."""
    for step in lineage(path):
        if depth < 40 and os.path.islink(step):
            folder = os.path.realpath(os.path.dirname(step))
            yield os.path.join(folder, os.path.basename(step))
            yield from _links(os.path.normpath(os.path.join(folder, os.readlink(step))), depth + 1)


def _git_folders(pointer: str) -> Iterator[str]:
    """Where a linked worktree or a submodule keeps what `.git` would hold: its own folder, then the common one."""
    for _ in range(2):
        if not (pointer.endswith(("/.git", "/commondir")) and os.path.isfile(pointer) and os.access(pointer, os.R_OK)):
            return
        with open(pointer, "rb") as file:
            target = os.fsdecode(file.readline(4096).removeprefix(b"gitdir:").strip().replace(b"\0", b""))
        yield (folder := os.path.realpath(os.path.join(os.path.dirname(pointer), target)))
        pointer = os.path.join(folder, "commondir")
