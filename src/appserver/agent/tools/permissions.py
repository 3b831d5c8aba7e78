"""`request_permissions`, which asks for a wider sandbox, and how much of that an answer grants."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.agent.tool import ToolCall, ToolError
from appserver.agent.tools.allowed import Allowed
from appserver.agent.tools.arguments import optional, texts
from appserver.agent.tools.workspace import may_ask
from appserver.config.permissions import places_of
from appserver.runtime.clock import now_ms
from appserver.workspace.sandbox.access import Access, Grant, Mode, lineage

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


class Wish(NamedTuple):
    """Permissions that the model asks for. Every sandbox reads all but denied paths, so `readable` adds nothing."""

    readable: tuple[str, ...]
    grant: Grant

    @classmethod
    def of(cls, given: Mapping[str, Any], cwd: str) -> Wish:
        files: dict[str, Any] = optional(given, "file_system", {})
        read, write = (tuple(_real(cwd, path) for path in texts(files, kind)) for kind in ("read", "write"))
        wish = cls(read, Grant(write, optional(optional(given, "network", {}), "enabled", False)))
        if not (read or write or wish.grant.network):
            raise ToolError("name at least one permission, under `file_system` or `network`")
        return wish

    def view(self) -> dict[str, Any]:
        paths = {"read": self.readable, "write": self.grant.writable}
        entries = [{"path": {"type": "path", "path": path}, "access": kind} for kind in paths for path in paths[kind]]
        files = {kind: list(paths[kind]) or None for kind in paths} | {"entries": entries}
        return {"network": {"enabled": True} if self.grant.network else None, "fileSystem": files if entries else None}

    def within(self, granted: Mapping[str, Any], cwd: str, roots: Sequence[str]) -> Wish:
        """The part of this that a client's answer grants, with the exceptions that it makes."""
        files = granted.get("fileSystem") or {}
        entries: list[tuple[Mode, str]] = [("read", path) for path in files.get("read") or ()]
        entries += [("write", path) for path in files.get("write") or ()]
        entries += [each for entry in files.get("entries") or () for each in _named_by(entry, cwd, roots)]
        real = [(mode, _real(cwd, path)) for mode, path in entries if "\0" not in path]
        # Of the entries for one path, a denial decides, and else the widest.
        modes = {path: mode for wanted in ("read", "write", "deny") for mode, path in real if mode == wanted}
        answer = Access({"/": "deny", **modes}, False)

        def overlap(asked: tuple[str, ...], *allowing: Mode) -> tuple[str, ...]:
            inside = (path for path in (*asked, *modes) if {*lineage(path)} & {*asked})
            return tuple(dict.fromkeys(path for path in inside if answer.mode(path) in allowing))

        network = self.grant.network and (granted.get("network") or {}).get("enabled") is True
        read, write = overlap(self.readable, "read", "write"), overlap(self.grant.writable, "write")
        read_only = tuple(path for path in modes if modes[path] == "read" and {*lineage(path)} & {*write})
        # A denial around all that is granted takes nothing from it. One inside has no exceptions.
        around = {folder for path in (*read, *write) for folder in lineage(path) if not {*lineage(folder)} & {*write}}
        denied = [path for path in modes if modes[path] == "deny" and path not in around and (read or write)]
        write = tuple(path for path in write if not {*lineage(path)} & {*denied})
        return Wish(read, Grant(write, network, read_only, tuple((p, files.get("globScanMaxDepth")) for p in denied)))


def _named_by(entry: Any, cwd: str, roots: Sequence[str]) -> list[tuple[Mode, str]]:
    mode, path = entry["access"], entry["path"]
    if path["type"] == "path":
        return [(mode, path["path"])]
    if path["type"] == "glob_pattern":
        # A pattern can only hide, which also keeps what it matches from being written.
        return (
            [] if mode == "write" else [("deny", os.path.join(glob.escape(cwd), os.path.expanduser(path["pattern"])))]
        )
    places = places_of(f":{path['value']['kind']}", list(roots)) or ()
    return [(mode, os.path.join(place, path["value"].get("subpath") or "")) for place in places]


def _real(cwd: str, path: str) -> str:
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))


async def request_permissions(turn: TurnRun, call: ToolCall) -> str:
    arguments, cwd = call.arguments(), turn.settings.cwd
    wish, answer = Wish.of(optional(arguments, "permissions", {}), cwd), None
    if may_ask(turn, "request_permissions"):
        question = {
            "itemId": call.id,
            "environmentId": "local",
            "startedAtMs": now_ms(),
            "cwd": cwd,
            "reason": optional(arguments, "reason", "") or None,
            "permissions": wish.view(),
        }
        answer = await turn.seek_approval("item/permissions/requestApproval", question)
    answer = answer or {}
    granted = wish.within(answer.get("permissions", {}), cwd, turn.settings.workspace_roots)
    scope = answer.get("scope", "turn")
    if answer.get("strictAutoReview"):
        turn.thread.get(Allowed).strict_turn_id, scope = turn.id, "turn"
        turn.retune(turn.settings._replace(reviewer="auto_review"))
    turn.thread.get(Allowed).add(turn, granted.grant, scope)
    files = {kind: paths for kind, paths in (("read", granted.readable), ("write", granted.grant.writable)) if paths}
    permissions = {"network": {"enabled": True} if granted.grant.network else None, "file_system": files or None}
    return orjson.dumps({"permissions": permissions, "scope": scope}).decode()
