"""What the model sends a sub-agent: a `message`, or `items` like those that a user can send."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.agent.inputs import check_input, text_input
from appserver.agent.tool import ToolError
from appserver.agent.tools.arguments import optional, required_text
from appserver.config.shapes import absolute
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.user_input import UserInput

MAX_ITEMS = 100


async def message_of(turn: TurnRun, arguments: Mapping[str, Any]) -> tuple[list[UserInput], str]:
    """The input, and its text for clients."""
    text, items = optional(arguments, "message", ""), optional(arguments, "items", list[Any]())
    if text and items:
        raise ToolError("Provide either message or items, but not both")
    if not (text or items):
        raise ToolError("Provide one of: message or items")
    if len(items) > MAX_ITEMS:
        raise ToolError(f"`items` holds at most {MAX_ITEMS} entries")
    parts = [await _part(turn, item) for item in items or [{"type": "text", "text": text}]]
    inputs = [given for given, _ in parts]
    try:
        check_input(inputs)
    except RpcError as error:
        raise ToolError(error.message) from None
    return inputs, "\n".join(shown for _, shown in parts)


async def _part(turn: TurnRun, item: Any) -> tuple[Any, str]:
    match kind := isinstance(item, dict) and item.get("type"):
        case "text":
            return text_input(text := required_text(item, "text"))[0], text
        case "image":
            return {"type": kind, "url": required_text(item, "image_url"), "detail": None}, "[image]"
        case "audio":
            return {"type": kind, "url": required_text(item, "audio_url")}, "[audio]"
        case "local_audio":
            path = required_text(item, "path")
            return {"type": "localAudio", "path": path}, f"[{kind}:{path}]"
        case "local_image":
            path = required_text(item, "path")
            return {"type": "image", "url": await _image(turn, path), "detail": None}, f"[{kind}:{path}]"
        case "skill" | "mention":
            name, path = required_text(item, "name"), required_text(item, "path")
            return {"type": kind, "name": name, "path": path}, f"[{kind}:${name}]({path})"
    raise ToolError("failed to parse function arguments: each of `items` must have one of the listed types")


async def _image(turn: TurnRun, path: str) -> str:
    """Read here, since the child would read a path as it does a user's, whatever the sandbox says."""
    from appserver.agent.tools.image import read_for_model

    if not turn.settings.has_environment:
        raise ToolError("this thread has no files")
    return await read_for_model(turn, absolute(path, turn.settings.cwd))
