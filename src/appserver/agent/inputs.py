"""What the user sent, as the model will see it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import INVALID_PARAMS, RpcError

if TYPE_CHECKING:
    from appserver.protocol.user_input import UserInput
    from appserver.providers.conversation import Item

MAX_INPUT_CHARS = 1 << 20
MAX_IMAGE_BYTES = 20 << 20
_IMAGE_TYPES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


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


def reads_files(inputs: list[UserInput]) -> bool:
    return any(part["type"] in ("localImage", "localAudio") for part in inputs)


def model_message(inputs: list[UserInput], cwd: str) -> Item:
    return {"type": "message", "role": "user", "content": [_part(each, cwd) for each in inputs]}


def _part(given: Any, cwd: str) -> dict[str, Any]:
    detail = {"detail": given["detail"]} if given.get("detail") else {}
    match given["type"]:
        case "text":
            text = given["text"]
        case "image":
            source = {"image_url": given["url"]} if "url" in given else {"file_id": given["fileId"]}
            return {"type": "input_image", **source, **detail}
        case "localImage":
            try:
                return {"type": "input_image", "image_url": image_url(os.path.join(cwd, given["path"])), **detail}
            except (OSError, ValueError) as error:
                text = f"[The user attached an image that cannot be read: {error}]"
        case "skill" | "mention":
            text = f"[{given['type']}: {given['name']}]({given['path']})"
        case _:
            text = "[The user attached audio, which you cannot hear.]"
    return {"type": "input_text", "text": text}


def image_url(path: str) -> str:
    """A data URL. Raises OSError, or ValueError for a file that models do not take."""
    import pybase64

    if os.stat(path).st_size > MAX_IMAGE_BYTES or not os.path.isfile(path):
        raise ValueError(f"{path} is not a regular file of {MAX_IMAGE_BYTES >> 20} MiB or less")
    with open(path, "rb") as file:
        data = file.read()
    for magic, kind in _IMAGE_TYPES.items():
        if data.startswith(magic) and (kind != "webp" or data[8:12] == b"WEBP"):
            return f"data:image/{kind};base64,{pybase64.b64encode_as_string(data)}"
    raise ValueError(f"{path} is not a PNG, JPEG, GIF or WebP image")
