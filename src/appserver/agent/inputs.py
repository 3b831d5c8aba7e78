"""What the user sent, as the model will see it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import INVALID_PARAMS, RpcError

if TYPE_CHECKING:
    from appserver.agent.tool import ToolOutput
    from appserver.protocol.user_input import UserInput
    from appserver.providers.conversation import Item

MAX_INPUT_CHARS = 1 << 20


def check_input(inputs: list[UserInput]) -> None:
    for part in inputs:
        if part["type"] in ("image", "audio") and is_remote(str(part.get("url", ""))):
            raise RpcError(f"remote {part['type']} URLs are not supported; use an inline data URL instead")
    size = sum(len(part["text"]) for part in inputs if part["type"] == "text")
    if size > MAX_INPUT_CHARS:
        data = {"input_error_code": "input_too_large", "max_chars": MAX_INPUT_CHARS, "actual_chars": size}
        raise RpcError(f"Input exceeds the maximum length of {MAX_INPUT_CHARS} characters.", INVALID_PARAMS, data)


def is_remote(url: str) -> bool:
    """The provider would fetch it, and a dead link would fail every later request of the thread."""
    return url[:6].lower().startswith(("http:", "https:"))


def text_input(text: str) -> list[UserInput]:
    return [{"type": "text", "text": text, "text_elements": []}]


def has_images(inputs: list[UserInput]) -> bool:
    return any(part["type"] in ("image", "localImage") for part in inputs)


def model_message(inputs: list[UserInput], cwd: str) -> Item:
    return {"type": "message", "role": "user", "content": [_part(each, cwd) for each in inputs]}


def _part(given: Any, cwd: str) -> dict[str, Any]:
    match given["type"]:
        case "text":
            text = given["text"]
        case "image" | "localImage":
            detail = {"detail": given["detail"]} if given.get("detail") else {}
            try:
                return {"type": "input_image", **_image_source(given, cwd), **detail}
            except (OSError, ValueError) as error:
                text = f"[The user attached an image that cannot be read: {error}]"
        case "skill" | "mention":
            text = f"[{given['type']}: {given['name']}]({given['path']})"
        case _:
            text = "[The user attached audio, which you cannot hear.]"
    return {"type": "input_text", "text": text}


def fitted_output(output: str | list[Any]) -> ToolOutput:
    """A tool's output, with its images treated as the user's are. It blocks."""
    return list(map(_fitted, output)) if isinstance(output, list) else output


def _fitted(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] != "input_image" or not str(part.get("image_url")).startswith("data:"):
        return part
    from appserver.agent import images

    try:
        return part | {"image_url": images.from_url(part["image_url"], part.get("detail"))}
    except (OSError, ValueError) as error:
        return {"type": "input_text", "text": f"[The tool gave an image that cannot be read: {error}]"}


def _image_source(given: Any, cwd: str) -> dict[str, str]:
    from appserver.agent import images

    if given["type"] == "localImage":
        return {"image_url": images.from_file(os.path.join(cwd, given["path"]), given.get("detail"))}
    if "url" in given:
        return {"image_url": images.from_url(given["url"], given.get("detail"))}
    return {"file_id": given["fileId"]}
