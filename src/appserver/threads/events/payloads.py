"""The protocol's items and approvals as the payloads of canonical items. No I/O."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    from appserver.protocol.event_entities import (
        ApprovalPayload,
        CanonicalApprovalDecision,
        CanonicalPayload,
        CanonicalToolArgument,
        CanonicalToolOutput,
    )
    from appserver.threads.records import ApprovalAnswered, ApprovalAsked

_FILE_STATUSES: dict[str, Any] = {
    "inProgress": "proposed",
    "completed": "applied",
    "declined": "rejected",
    "failed": "failed",
}
_OPERATIONS: dict[str, Any] = {
    "spawnAgent": "spawn",
    "sendInput": "sendMessage",
    "sendMessage": "sendMessage",
    "followupTask": "followUp",
    "resumeAgent": "resume",
    "wait": "wait",
    "interruptAgent": "interrupt",
    "closeAgent": "close",
}
_DECISIONS: dict[str, CanonicalApprovalDecision] = {
    "accept": "approved",
    "acceptForSession": "approvedForSession",
    "decline": "denied",
    "cancel": "abort",
}
_ACTIONS = {
    "item/commandExecution/requestApproval": "command",
    "item/fileChange/requestApproval": "fileChange",
    "item/permissions/requestApproval": "permissions",
    "mcpServer/elicitation/request": "mcpToolCall",
}


def item_payload(item: Any) -> CanonicalPayload:
    """An item that no canonical kind describes is an `extension`, named after its type."""
    match item["type"]:
        case "agentMessage":
            return {"type": "agentMessage", "text": item["text"], "phase": item.get("phase")}
        case "userMessage":
            return {"type": "userMessage", "content": _text(item["content"]), "client_id": item.get("clientId")}
        case "reasoning":
            return {"type": "reasoning", "summary": item["summary"], "content": item["content"]}
        case "commandExecution":
            return {
                "type": "command",
                "command": item["command"],
                "cwd": item["cwd"],
                "output": item.get("aggregatedOutput"),
                "exit_code": item.get("exitCode"),
            }
        case "fileChange" if changes := item["changes"]:
            diff = changes[0]["diff"] if len(changes) == 1 else "\n".join(f"{c['path']}\n{c['diff']}" for c in changes)
            return {"type": "file", "path": changes[0]["path"], "diff": diff, "status": _FILE_STATUSES[item["status"]]}
        case "plan":
            return {"type": "plan", "text": item["text"], "revision_id": item["id"]}
        case "mcpToolCall":
            result, error = item.get("result") or {}, item.get("error") or {}
            output = _output(item, result.get("content"), result.get("structuredContent"), error.get("message"))
            return {
                "type": "mcpToolCall",
                "call_id": item["id"],
                "server_name": item["server"],
                "tool_name": item["tool"],
                "arguments": _arguments(item["arguments"]),
                "output": output,
            }
        case "dynamicToolCall":
            return _tool(item, item["tool"], item["arguments"], _output(item, item.get("contentItems")))
        case "webSearch":
            return _tool(item, "web_search", {"query": item["query"]}, _output(item, None, item.get("results")))
        case "collabAgentToolCall" if item["tool"] in _OPERATIONS:
            return {
                "type": "collabAgentToolCall",
                "call_id": item["id"],
                "operation": _OPERATIONS[item["tool"]],
                "target_thread_id": next(iter(item["receiverThreadIds"]), None),
                "message": item.get("prompt"),
                "output": _output(item, None, item["agentsStates"] or None),
            }
        case "subAgentActivity" if item["kind"] != "completed":
            child, path = item["agentThreadId"], item["agentPath"]
            return {"type": "subAgent", "child_thread_id": child, "activity": item["kind"], "detail": path}
        case "imageView" | "imageGeneration" if path := item.get("path") or item.get("savedPath"):
            import mimetypes
            from urllib.parse import quote

            kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
            return {"type": "media", "uri": f"file://{quote(path)}", "mime_type": kind}
        case "contextCompaction":
            return {"type": "contextCompaction"}
    return {"type": "extension", "name": item["type"], "data": item}


def _text(parts: list[Any]) -> str:
    return "\n".join([part["text"] for part in parts if type(part) is dict and type(part.get("text")) is str])


def _arguments(given: Any) -> list[CanonicalToolArgument]:
    named = given if isinstance(given, dict) else {} if given is None else {"input": given}
    return [
        {"name": name, "value": value if isinstance(value, str) else orjson.dumps(value).decode()}
        for name, value in named.items()
    ]


def _output(
    item: Any, parts: list[Any] | None, structured: Any = None, error: str | None = None
) -> CanonicalToolOutput | None:
    if parts is None and structured is None and error is None:
        return None
    text = None if parts is None else _text(parts)
    return {"text": text, "structuredContent": structured, "error": error, "durationMs": item.get("durationMs")}


def _tool(item: Any, name: str, arguments: Any, output: CanonicalToolOutput | None) -> CanonicalPayload:
    return {"type": "tool", "call_id": item["id"], "name": name, "arguments": _arguments(arguments), "output": output}


def approval_payload(asked: ApprovalAsked, answered: ApprovalAnswered | None) -> ApprovalPayload:
    params, kind = asked.params, _ACTIONS.get(asked.method, asked.method)
    decision = answered and _decision(answered.answer)
    offered = params.get("availableDecisions") or _DECISIONS
    return {
        "type": "approval",
        "request_id": asked.id,
        "action": {
            "kind": kind,
            "description": params.get("command") or params.get("reason") or params.get("message") or kind,
        },
        "scope": "session" if decision == "approvedForSession" else "turn" if kind == "permissions" else "once",
        "available_decisions": list(dict.fromkeys(_decision({"decision": each}) for each in offered)),
        "decision": decision,
        "requested_at_ms": asked.at_ms,
        "resolved_at_ms": answered and answered.at_ms,
    }


def _decision(answer: Mapping[str, Any] | None) -> CanonicalApprovalDecision:
    if answer is None:
        return "abort"
    if "permissions" in answer:
        lasting = answer.get("scope") == "session"
        return "denied" if not any(answer["permissions"].values()) else "approvedForSession" if lasting else "approved"
    match answer.get("decision") or answer.get("action"):
        case "accept" if isinstance(meta := answer.get("_meta"), dict) and meta.get("persist"):
            return "approvedForSession"
        case str(word):
            return _DECISIONS.get(word, "denied")
        case {"acceptWithExecpolicyAmendment": _}:
            return "approvedForSession"
        case {"applyNetworkPolicyAmendment": {"network_policy_amendment": {"action": "allow"}}}:
            return "approvedForSession"
    return "denied"
