"""An MCP result, as the model reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from appserver.extensions.mcp.spec import Json
from appserver.runtime.text import abridge

if TYPE_CHECKING:
    from appserver.agent.tool import ToolOutput

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def as_text(value: Any) -> str:
    return orjson.dumps(value).decode()


def _part(block: Any) -> Json:
    match block:
        case {"type": "text", "text": str(text)}:
            pass
        case {"type": "image", "data": str(data), "mimeType": kind} | {
            "resource": {"blob": str(data), "mimeType": kind}
        } if kind in _IMAGE_TYPES and data:
            return {"type": "input_image", "image_url": f"data:{kind};base64,{data}"}
        case {"type": "image" | "audio"}:
            text = f"[{block['type']} of type {block.get('mimeType')}, which cannot be shown]"
        case {"resource": {"blob": _} as resource}:
            text = f"[binary resource {resource.get('uri')} of type {resource.get('mimeType')}]"
        case _:
            text = as_text(block)
    return {"type": "input_text", "text": text}


def model_output(result: Json, limit: int) -> ToolOutput:
    """Structured content stands in for the text that repeats it. Text is cut to `limit` characters."""
    parts = [_part(block) for block in result["content"]]
    images = [part for part in parts if part["type"] == "input_image"]
    if result.get("structuredContent") is not None and not result.get("isError"):
        text = as_text(result["structuredContent"])
    else:
        text = "\n".join(part["text"] for part in parts if "text" in part)
    text = abridge(f"The tool reported an error: {text}" if result.get("isError") else text, limit)
    return [{"type": "input_text", "text": text or "The tool returned images."}, *images] if images else text
