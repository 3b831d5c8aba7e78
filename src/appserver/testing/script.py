"""The scripted model's replies as a JSON file, for tests in any language."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal, Required

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from appserver.protocol.errors import RpcError
from appserver.protocol.fields import closed
from appserver.rpc.validation import Validator
from appserver.testing import replies
from appserver.testing.model import HttpReply, Responder, ScriptedModel

MAX_SCRIPT_BYTES = 64 << 20
_Seconds = Annotated[float, Field(ge=0)]


@closed
class _Call(TypedDict, total=False):
    name: Required[str]
    arguments: dict[str, Any] | str
    namespace: str


@closed
class _Reply(TypedDict, total=False):
    reasoning: str | list[str]
    text: str | list[str]
    shell: str | list[str]
    patch: str
    calls: list[_Call]
    status: Annotated[int, Field(ge=400, lt=600)]
    message: str
    retryAfter: _Seconds
    cutOff: bool
    stall: Literal[True] | _Seconds


@closed
class _Script(TypedDict):
    version: Literal[1]
    replies: list[_Reply]


def load(path: str) -> list[Responder]:
    with open(path, "rb") as file:
        data = file.read(MAX_SCRIPT_BYTES + 1)
    if len(data) > MAX_SCRIPT_BYTES:
        raise RpcError(f"{path}: a script may be {MAX_SCRIPT_BYTES >> 20} MiB at most")
    try:
        # Unlike orjson, it takes a BOM and UTF-16.
        script: _Script = Validator(TypeAdapter(_Script).core_schema)(json.loads(data))
        return [_responder(reply) for reply in script["replies"]]
    except (ValueError, TypeError, RecursionError, RpcError) as error:
        raise RpcError(f"{path}: {str(error).removeprefix('Invalid request: ')}") from None


def _each(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _responder(reply: _Reply) -> Responder:
    if "status" in reply:
        headers = {"retry_after": f"{reply['retryAfter']:g}"} if "retryAfter" in reply else {}
        return replies.fail(reply["status"], reply.get("message", "scripted failure"), **headers)
    parts = [replies.reasoning(*_each(reply["reasoning"]))] if "reasoning" in reply else []
    parts += [replies.text(*_each(reply["text"]))] if "text" in reply else []
    parts += map(replies.shell, _each(reply.get("shell", [])))
    parts += [replies.patch(reply["patch"])] if "patch" in reply else []
    parts += (replies.call(c["name"], c.get("arguments", {}), c.get("namespace")) for c in reply.get("calls", ()))
    if reply.get("cutOff"):
        return replies.cut_off(*parts)
    if "stall" not in reply:
        return replies.respond(*parts)

    def stalled(_: object) -> HttpReply:
        over = asyncio.Event()
        if reply["stall"] is not True:
            asyncio.get_running_loop().call_later(reply["stall"], over.set)
        return replies.stall(*parts, until=over)

    return stalled


@contextlib.asynccontextmanager
async def playing(path: str) -> AsyncIterator[list[str]]:
    """Serves the script on loopback, and gives the `-c` pairs that make it this process's model."""
    script = load(path)
    async with ScriptedModel(replies.fail(400, f"the script has no reply left: {path}")) as model:
        model.will(*script)
        exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy")
        os.environ["NO_PROXY"] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
        yield model.overrides
