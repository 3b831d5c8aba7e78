"""What the model is asked in order to turn a thread into a note, and notes into a summary. No I/O."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent.prompts import prompt
from appserver.providers.conversation import ModelRequest, message
from appserver.runtime.secrets import without_secrets

if TYPE_CHECKING:
    from appserver.protocol.turns import Turn

MAX_ITEM_CHARS = 4000
MAX_NOTE_CHARS = 8000
_EXTERNAL = ("mcpToolCall", "webSearch")


def used_external_context(turns: Iterable[Turn]) -> bool:
    return any(item["type"] in _EXTERNAL for turn in turns for item in turn["items"])


def note_request(model: str, turns: Iterable[Turn], budget: int) -> ModelRequest:
    lines = (
        without_secrets(line, limit=MAX_ITEM_CHARS) for turn in turns for item in turn["items"] if (line := _line(item))
    )
    return ModelRequest(model, prompt("memory_note"), [message("user", "\n\n".join(lines)[-budget:])])


def summary_request(model: str, notes: Mapping[str, str], budget: int) -> ModelRequest:
    text = "\n\n".join(f"# threads/{thread_id}.md\n\n{note}" for thread_id, note in notes.items())
    return ModelRequest(model, prompt("memory_summary"), [message("user", text[:budget])])


def _line(item: Any) -> str:
    """Tools' output is left out: it is long, and anyone may have written it."""
    match item["type"]:
        case "userMessage":
            return "User: " + " ".join(part["text"] for part in item["content"] if part["type"] == "text")
        case "agentMessage":
            return f"Agent: {item['text']}"
        case "commandExecution":
            return f"Agent ran (exit code {item['exitCode']}): {item['command']}"
        case "fileChange":
            return "Agent edited: " + ", ".join(change["path"] for change in item["changes"])
    return ""
