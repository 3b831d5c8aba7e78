"""The events by which rollouts showed items before they stored items. Codex 0.129 writes and reads only these."""

from __future__ import annotations

from appserver.threads.rollout.spelling import Json

KINDS = frozenset(
    {
        "user_message",
        "agent_message",
        "agent_reasoning",
        "agent_reasoning_raw_content",
        "exec_command_end",
        "patch_apply_end",
        "mcp_tool_call_end",
        "web_search_end",
        "view_image_tool_call",
        "image_generation_end",
        "entered_review_mode",
        "exited_review_mode",
        "context_compacted",
    }
)
_SAME_FIELDS = {
    "exec_command_end": "CommandExecution",
    "web_search_end": "WebSearch",
    "view_image_tool_call": "ImageView",
    "image_generation_end": "ImageGeneration",
    "entered_review_mode": "EnteredReviewMode",
    "exited_review_mode": "ExitedReviewMode",
    "context_compacted": "ContextCompaction",
}
_NO_TIME = {"secs": 0, "nanos": 0}


def item_of(event: Json) -> Json:
    """An event as a stored item. Its `id` is None unless it is a call."""
    item: Json
    match event["type"]:
        case "user_message":
            text = {"type": "text", "text": event["message"], "text_elements": event.get("text_elements") or []}
            content = [text] if event["message"].strip() else []
            content += [{"type": "image", "image_url": url} for url in event.get("images") or ()]
            content += [{"type": "local_image", "path": path} for path in event.get("local_images") or ()]
            item = {"type": "UserMessage", "content": content}
        case "agent_message":
            item = {"type": "AgentMessage", "content": [{"text": event["message"]}]}
        case "agent_reasoning":
            item = {"type": "Reasoning", "summary_text": [event["text"]]}
        case "agent_reasoning_raw_content":
            item = {"type": "Reasoning", "summary_text": [], "raw_content": [event["text"]]}
        case "patch_apply_end":
            status = event.get("status") or ("completed" if event["success"] else "failed")
            item = {"type": "FileChange", "status": status, "changes": event.get("changes", {})}
        case "mcp_tool_call_end":
            result, error = event["result"].get("Ok"), event["result"].get("Err")
            item = {
                "type": "McpToolCall",
                **event["invocation"],
                "result": result,
                "error": error and {"message": error},
            }
            item["status"] = "completed" if result and not result.get("isError") else "failed"
        case kind:
            item = {"type": _SAME_FIELDS[kind]}
    return event | item | {"id": event.get("call_id") or event.get("item_id")}


def events_of(item: Json, turn_id: str) -> list[Json]:
    """The events that show a stored item, which has completed, to a reader that knows only events.

    Such a reader shows no commands, not even its own, though its model sees them.
    """
    call = {"call_id": item["id"], "turn_id": turn_id}
    match item["type"]:
        case "UserMessage":
            parts = item["content"]
            texts = [part for part in parts if part["type"] == "text"]
            event = {
                "type": "user_message",
                "message": "".join(part["text"] for part in texts),
                "images": [part["image_url"] for part in parts if "image_url" in part],
                "local_images": [part["path"] for part in parts if part["type"] == "local_image"],
                "text_elements": texts[0]["text_elements"] if texts else [],
            }
        case "AgentMessage":
            event = {"type": "agent_message", "message": item["content"][0]["text"], "phase": item.get("phase")}
        case "Reasoning":
            return [{"type": "agent_reasoning", "text": text} for text in item["summary_text"]]
        case "FileChange":
            event = {"type": "patch_apply_end", **call, "stdout": "", "stderr": "", "changes": item["changes"]}
            event |= {"success": item["status"] == "completed", "status": item["status"]}
        case "McpToolCall":
            event = {"type": "mcp_tool_call_end", **call, "duration": item["duration"] or _NO_TIME}
            event["invocation"] = {name: item[name] for name in ("server", "tool", "arguments")}
            failure = item.get("error", {}).get("message", "")
            event["result"] = {"Ok": item["result"]} if "result" in item else {"Err": failure}
        case "WebSearch":
            event = {"type": "web_search_end", **call, "query": item.get("query", ""), "action": item["action"]}
        case "EnteredReviewMode":
            event = {"type": "entered_review_mode", **{name: item[name] for name in ("target", "user_facing_hint")}}
        case "ExitedReviewMode":
            event = {"type": "exited_review_mode", "review_output": item["review_output"]}
        case "ContextCompaction":
            event = {"type": "context_compacted"}
        case _:
            return []
    return [event]
