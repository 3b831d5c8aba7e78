"""`view_image`: shows the model a picture from disk."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent import images
from appserver.agent.tool import ToolCall, ToolError, ToolOutput
from appserver.agent.tools.arguments import required_text
from appserver.agent.tools.reading import read_visible
from appserver.config.shapes import absolute

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


async def view_image(turn: TurnRun, call: ToolCall) -> ToolOutput:
    path = absolute(required_text(call.arguments(), "path"), turn.settings.cwd)
    url = await read_for_model(turn, path)
    turn.add_item({"type": "imageView", "id": call.id, "path": path})
    return [{"type": "input_image", "image_url": url}]


async def read_for_model(turn: TurnRun, path: str) -> str:
    """A data URL, if the sandbox lets the model read the file."""
    try:
        return await asyncio.to_thread(images.fitted, await read_visible(turn, path, images.MAX_FILE_BYTES), path, None)
    except (OSError, ValueError) as error:
        raise ToolError(f"unable to view the image: {error}") from None
