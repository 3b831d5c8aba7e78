"""A rollout's first line, which says what the thread is."""

from __future__ import annotations

from typing import Any

from appserver.runtime.clock import iso_time
from appserver.threads.rollout.spelling import Json, difference, path_of, uri_of
from appserver.threads.settings import Origin, Settings

# Of what we add to Codex's format.
VERSION = 1
_TEXTS = ("id", "cwd", "originator", "cli_version", "model_provider", "parent_thread_id", "history_mode")


def to_stored(origin: Origin, settings: Settings) -> Json:
    git, instructions = origin.git, settings.base_instructions
    given = {
        "account_scoped": True,
        "creator_user_id": origin.user_id,
        "creator_account_id": origin.account_id,
        "session_id": origin.session_id,
        "id": origin.id,
        "forked_from_id": origin.forked_from_id,
        "parent_thread_id": origin.parent_id,
        "timestamp": iso_time(origin.created_ms),
        "cwd": settings.cwd,
        "runtime_workspace_roots": settings.workspace_roots,
        "originator": origin.originator,
        "cli_version": origin.cli_version,
        "source": stored_source(origin.source),
        "thread_source": origin.thread_source,
        "agent_nickname": origin.agent_nickname,
        "agent_role": origin.agent_role,
        "model_provider": settings.provider,
        "base_instructions": {"text": instructions, "provenance": {"type": "custom"}} if instructions else None,
        "dynamic_tools": origin.dynamic_tools,
        "selected_capability_roots": [_stored_root(*each) for each in origin.selected_roots or ()] or None,
        "history_mode": origin.history_mode,
        "git": git and {"commit_hash": git["sha"], "branch": git["branch"], "repository_url": git["originUrl"]},
    }
    meta = {key: value for key, value in given.items() if value is not None}
    read_back = _origin(meta, origin.created_ms)._asdict()
    return meta | {"appserver": {"version": VERSION, "origin": difference(origin._asdict(), read_back)}}


def origin_of(meta: Json) -> Origin:
    if wrong := [name for name in _TEXTS if not isinstance(meta.get(name, ""), str | None)]:
        raise ValueError(f"`{wrong[0]}` is not a string")
    return _origin(meta, milliseconds(meta["timestamp"]))


def milliseconds(timestamp: str) -> int:
    from datetime import datetime

    return round(datetime.fromisoformat(timestamp).timestamp() * 1000)


def _origin(meta: Json, created_ms: int) -> Origin:
    source, git = _source(meta.get("source", "vscode")), meta.get("git")
    spawned = source.get("subAgent") if isinstance(source, dict) else None
    spawn = spawned.get("thread_spawn", {}) if isinstance(spawned, dict) else {}
    ours = meta.get("appserver", {}).get("origin", {})
    creator = meta if meta.get("account_scoped") else {}
    return Origin(
        id=meta["id"],
        session_id=meta.get("session_id") or meta["id"],
        created_ms=created_ms,
        originator=meta.get("originator", ""),
        source=source,
        thread_source=meta.get("thread_source"),
        forked_from_id=meta.get("forked_from_id"),
        parent_id=meta.get("parent_thread_id") or spawn.get("parent_thread_id"),
        agent_nickname=meta.get("agent_nickname"),
        agent_role=meta.get("agent_role"),
        dynamic_tools=_dynamic_tools(meta["dynamic_tools"]) if meta.get("dynamic_tools") else None,
        selected_roots=_selected_roots(meta, ours) or None,
        account_id=creator.get("creator_account_id"),
        user_id=creator.get("creator_user_id"),
        history_mode=meta.get("history_mode", "legacy"),
        cli_version=meta.get("cli_version", ""),
        git=git
        and {"sha": git.get("commit_hash"), "branch": git.get("branch"), "originUrl": git.get("repository_url")},
    )._replace(**{name: value for name, value in ours.items() if name in Origin._fields})


def _stored_root(root_id: str, path: str) -> Json:
    return {"id": root_id, "location": {"type": "environment", "environmentId": "local", "path": uri_of(path)}}


def _selected_roots(meta: Json, ours: Json) -> list[tuple[str, str]]:
    """Version 0.1.0 stored only their paths."""
    roots = [(path, path) for path in ours.get("skill_roots") or ()]
    for root in meta.get("selected_capability_roots") or ():
        match root:
            case {"id": str(root_id), "location": {"environmentId": "local", "path": str(uri)}}:
                roots.append((root_id, path_of(uri)))
    return roots


def stored_source(source: Any) -> Any:
    if isinstance(source, dict) and "subAgent" in source:
        return {"subagent": source["subAgent"]}
    return "mcp" if source == "appServer" else source


def _source(stored: Any) -> Any:
    match stored:
        case "cli" | "vscode" | "exec" | {"custom": _}:
            return stored
        case "mcp":
            return "appServer"
        case {"subagent": kind}:
            return {"subAgent": kind}
    return "unknown"


def _dynamic_tools(stored: list[Json]) -> list[Any]:
    """Codex 0.129 stored functions only, each naming its namespace."""
    tools: list[Json] = []
    namespaces: dict[str, Json] = {}
    for each in stored:
        tool = {"type": "function", **each}
        if name := tool.pop("namespace", None):
            if name not in namespaces:
                namespaces[name] = {"type": "namespace", "name": name, "description": "", "tools": []}
                tools.append(namespaces[name])
            namespaces[name]["tools"].append(tool)
        else:
            tools.append(tool)
    return tools


def first_settings(meta: Json) -> Settings:
    """What holds until a later line says more. An empty model or provider means the configured one."""
    instructions = meta.get("base_instructions") or {}
    text, provenance = instructions.get("text") or "", instructions.get("provenance")
    # Codex stores its own prompt here too, and before 0.173 did not say whose it was.
    custom = provenance["type"] == "custom" if provenance else "Codex" not in text[:400]
    return Settings(
        model="",
        provider=meta.get("model_provider") or "",
        cwd=meta["cwd"],
        workspace_roots=meta.get("runtime_workspace_roots") or [meta["cwd"]],
        approval_policy="on-request",
        reviewer="user",
        sandbox={"type": "readOnly", "networkAccess": False},
        base_instructions=text if custom and text else None,
    )
