"""Small helpers for tests of turns."""

import asyncio
import json

from appserver.testing import stall, text

PNG = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


def said(words):
    return [{"type": "text", "text": words}]


def prompt(request):
    """All the text of a model request's input."""
    return json.dumps(request["input"], ensure_ascii=False)


def offered(request):
    return {tool.get("name") or tool["type"] for tool in request["tools"]}


def kinds(turn):
    return [item["type"] for item in turn["items"]]


async def held_turn(server, model, thread, words="go", then=()):
    """A turn whose first response stays open until the event is set."""
    release, since = asyncio.Event(), len(server.log)
    model.will(stall(text("working"), until=release, then=then))
    turn = await server.begin(thread, words)
    await server.event("item/agentMessage/delta", since, turnId=turn)
    return turn, release


async def ended(server, thread, count=1, since=0):
    """The first `count` turns of the thread to end."""
    turns = []
    while len(turns) < count:
        message = await server.message("turn/completed", since, threadId=thread)
        since = next(index for index, each in enumerate(server.log) if each is message) + 1
        turns.append(message["params"]["turn"])
    return turns
