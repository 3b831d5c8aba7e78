"""A turn's items: between the form that clients see and the form that rollouts store."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from appserver.threads.rollout.spelling import Json, camel, camel_keys, path_of, snake, snake_keys, uri_of

_MOVED = "\n\nMoved to: "
_MCP_APP_CONTEXT = {"linkId": "linkId", "resourceUri": "mcpAppResourceUri", "appName": "appName"}
_EXTENSIONS = {"web.search": "webSearch", "image_gen.generation": "imageGeneration", "clock.sleep": "sleep"}
# For each type: the fields that both forms have, by their names on the wire, with their defaults.
_SHARED: dict[str, Json] = {
    "userMessage": {"clientId": None},
    "hookPrompt": {"fragments": []},
    "agentMessage": {"moderation": None, "phase": None, "memoryCitation": None, "delivery": None, "questions": None},
    "functionCallOutput": {"name": "", "namespace": None, "output": ""},
    "plan": {"text": ""},
    "reasoning": {},
    "commandExecution": dict.fromkeys(("pluginId", "scriptPath", "processId", "aggregatedOutput", "exitCode")),
    "fileChange": {},
    "mcpToolCall": {"server": "", "tool": ""}
    | dict.fromkeys(("environmentId", "arguments", "mcpAppUi", "pluginId", "readOnlyHint", "result", "error")),
    "dynamicToolCall": {"namespace": None, "tool": "", "arguments": None, "contentItems": None, "success": None},
    "collabAgentToolCall": {"senderThreadId": "", "receiverThreadIds": []}
    | dict.fromkeys(("prompt", "model", "reasoningEffort")),
    "subAgentActivity": {"model": None, "reasoningEffort": None, "kind": "", "agentThreadId": "", "agentPath": ""},
    "webSearch": {"query": "", "results": None},
    "imageView": {},
    "sleep": {"durationMs": 0},
    "imageGeneration": {"status": "", "result": ""}
    | dict.fromkeys(("revisedPrompt", "failure", "savedPath", "generationId")),
    "enteredReviewMode": {},
    "exitedReviewMode": {},
    "contextCompaction": {},
}
# Codex stores MCP calls in camelCase, unlike the rest.
_WIRE_NAMES = {
    kind: {name if kind == "mcpToolCall" else snake(name): name for name in fields} for kind, fields in _SHARED.items()
}
_BLANKS = {kind: {"type": kind, "id": None, **fields} for kind, fields in _SHARED.items()}


def to_stored(item: Mapping[str, Any]) -> Json:
    kind = item["type"]
    stored = {"type": kind[0].upper() + kind[1:], "id": item["id"]}
    for stored_name, name in _WIRE_NAMES[kind].items():
        if (value := item.get(name)) is not None or name == "arguments":
            stored[stored_name] = value
    match kind:
        case "userMessage":
            stored["content"] = [_stored_input(part) for part in item["content"]]
        case "agentMessage":
            stored["content"] = [{"type": "Text", "text": item["text"]}]
            if citation := stored.get("memory_citation"):
                stored["memory_citation"] = {"entries": citation["entries"], "rolloutIds": citation["threadIds"]}
        case "reasoning":
            stored |= {"summary_text": item["summary"], "raw_content": item["content"]}
        case "commandExecution":
            stored |= {
                "command": _words(item["command"]),
                "cwd": uri_of(item["cwd"]),
                "parsed_cmd": [_stored_action(action) for action in item["commandActions"]],
                "source": snake(item.get("source", "agent")),
                "status": snake(item["status"]),
                "duration": _duration(item),
            }
        case "fileChange":
            stored["changes"] = {change["path"]: _stored_change(change) for change in item["changes"]}
            stored["status"] = None if item["status"] == "inProgress" else item["status"]
        case "mcpToolCall":
            stored |= {"status": item["status"], "duration": _duration(item)}
            if interface := item.get("mcpAppResourceUri"):
                stored["mcpAppResourceUri"] = interface
            if app := item.get("appContext"):
                stored |= {_MCP_APP_CONTEXT.get(name, name): value for name, value in app.items() if value is not None}
        case "dynamicToolCall":
            stored |= {"status": snake(item["status"]), "duration": _duration(item)}
        case "collabAgentToolCall":
            states = {agent: _stored_state(state) for agent, state in item["agentsStates"].items()}
            stored |= {"tool": snake(item["tool"]), "status": snake(item["status"]), "agents_states": states}
        case "webSearch":
            action = item.get("action") or {"type": "other"}
            stored["action"] = action | {"type": snake(action["type"])}
        case "imageView":
            stored["path"] = uri_of(item["path"])
        case "enteredReviewMode":
            stored |= {"target": {"type": "custom", "instructions": item["review"]}, "user_facing_hint": item["review"]}
        case "exitedReviewMode":
            verdict = {"findings": [], "overall_correctness": "", "overall_confidence_score": 0.0}
            stored["review_output"] = verdict | {"overall_explanation": item["review"]}
    return stored


def from_stored(stored: Json) -> Json:
    """Raises KeyError for a type that we do not know."""
    kind = camel(stored["type"])
    if kind == "extension":
        kind, stored = _EXTENSIONS[stored["kind"]], snake_keys(stored)
    item, names = _BLANKS[kind].copy(), _WIRE_NAMES[kind]
    item["id"] = stored["id"]
    for stored_name in stored:
        if stored_name in names:
            item[names[stored_name]] = stored[stored_name]
    match kind:
        case "userMessage":
            item["content"] = [_input(part) for part in stored["content"]]
        case "agentMessage":
            parts = stored["content"]
            item["text"] = parts[0]["text"] if len(parts) == 1 else "".join([part["text"] for part in parts])
            if citation := item["memoryCitation"]:
                item["memoryCitation"] = {"entries": citation["entries"], "threadIds": citation["rolloutIds"]}
        case "reasoning":
            item |= {"summary": stored["summary_text"], "content": stored.get("raw_content", [])}
        case "commandExecution":
            import shlex

            cwd = path_of(stored["cwd"])
            item |= {
                "command": shlex.join(stored["command"]),
                "cwd": cwd,
                "source": camel(stored.get("source", "agent")),
                "status": camel(stored["status"]),
                "commandActions": [_action(action, cwd) for action in stored["parsed_cmd"]],
                "durationMs": _milliseconds(stored),
            }
        case "fileChange":
            item["changes"] = [_change(*each) for each in sorted(stored["changes"].items())]
            item["status"] = stored.get("status") or "inProgress"
        case "mcpToolCall":
            item |= {"status": stored["status"], "durationMs": _milliseconds(stored), "appContext": None}
            if result := item["result"]:
                item["result"] = {name: result.get(name) for name in ("content", "structuredContent", "_meta")}
            if interface := stored.get("mcpAppResourceUri"):
                item["mcpAppResourceUri"] = interface
            if "connectorId" in stored:
                item["appContext"] = {name: stored.get(name) for name in ("connectorId", "actionName")}
                item["appContext"] |= {name: stored.get(key) for name, key in _MCP_APP_CONTEXT.items()}
        case "dynamicToolCall":
            item |= {"status": camel(stored["status"]), "durationMs": _milliseconds(stored)}
        case "collabAgentToolCall":
            states = {agent: _state(state) for agent, state in stored.get("agents_states", {}).items()}
            item |= {"tool": camel(stored["tool"]), "status": camel(stored["status"]), "agentsStates": states}
        case "webSearch":
            action = stored.get("action")
            item["action"] = action and action | {"type": camel(action["type"])}
        case "imageView":
            item["path"] = path_of(stored["path"])
        case "enteredReviewMode":
            item["review"] = stored.get("user_facing_hint") or "Review requested."
        case "exitedReviewMode":
            item["review"] = _review_text(stored.get("review_output") or {})
    return item


def text_of(item: Mapping[str, Any]) -> str:
    """What a user's or an agent's message says."""
    if item["type"] == "agentMessage":
        return str(item["text"])
    return "".join(part["text"] for part in item["content"] if part["type"] == "text")


def _stored_input(part: Json) -> Json:
    if part["type"] == "text":
        elements = [snake_keys(each) for each in part.get("text_elements", ())]
        return {"type": "text", "text": part["text"], "text_elements": elements}
    stored = {f"{part['type']}_url" if key == "url" else snake(key): value for key, value in part.items()}
    return stored | {"type": snake(part["type"])}


def _input(part: Json) -> Json:
    if part["type"] == "text":
        elements = [{"placeholder": None} | camel_keys(each) for each in part.get("text_elements", ())]
        return {"type": "text", "text": part["text"], "text_elements": elements}
    shown = {"url" if key.endswith("_url") else camel(key): value for key, value in part.items()}
    return shown | {"type": camel(part["type"])}


def _words(command: str) -> list[str]:
    import shlex

    try:
        return shlex.split(command)
    except ValueError:
        return [command]


def _duration(item: Mapping[str, Any]) -> Json | None:
    ms = item.get("durationMs")
    return None if ms is None else {"secs": ms // 1000, "nanos": ms % 1000 * 1_000_000}


def _milliseconds(stored: Json) -> int | None:
    duration = stored.get("duration")
    return duration["secs"] * 1000 + duration["nanos"] // 1_000_000 if duration else None


def _stored_action(action: Json) -> Json:
    stored = {"cmd" if key == "command" else key: value for key, value in action.items()}
    return stored | {"type": snake(action["type"])}


def _action(stored: Json, cwd: str) -> Json:
    action = {"command" if key == "cmd" else key: value for key, value in stored.items()}
    if stored["type"] == "read":
        action["path"] = os.path.join(cwd, stored["path"])
    return action | {"type": camel(stored["type"])}


def _stored_change(change: Json) -> Json:
    kind = change["kind"]
    if kind["type"] != "update":
        return {"type": kind["type"], "content": change["diff"]}
    moved = kind.get("move_path")
    return {"type": "update", "unified_diff": change["diff"].removesuffix(f"{_MOVED}{moved}"), "move_path": moved}


def _change(path: str, stored: Json) -> Json:
    if stored["type"] != "update":
        return {"path": path, "kind": {"type": stored["type"]}, "diff": stored["content"]}
    moved = stored.get("move_path")
    diff = stored["unified_diff"] + (_MOVED + moved if moved else "")
    return {"path": path, "kind": {"type": "update", "move_path": moved}, "diff": diff}


def _stored_state(state: Json) -> Any:
    if state["status"] == "completed":
        return {"completed": state.get("message")}
    return {"errored": state.get("message") or ""} if state["status"] == "errored" else snake(state["status"])


def _state(stored: Any) -> Json:
    ((status, message),) = [(stored, None)] if isinstance(stored, str) else stored.items()
    return {"status": camel(status), "message": message}


def _review_text(output: Json) -> str:
    parts = [output.get("overall_explanation", "")]
    for finding in output.get("findings", ()):
        place = finding["code_location"]
        lines = place["line_range"]
        title = f"- {finding['title']} — {place['absolute_file_path']}:{lines['start']}-{lines['end']}"
        parts.append(f"{title}\n  {finding['body']}")
    return "\n\n".join(filter(None, parts))
