"""Stored threads for tests: made by a server, or written as Codex writes them."""

import time
import uuid
from functools import cache
from pathlib import Path

import orjson

from appserver.runtime.clock import iso_time
from appserver.testing import patch, reasoning, respond, shell, text
from support.node import install


@cache
def codex_129():
    """The command that runs Codex 0.129."""
    binary = next(install("codex129", "@openai/codex@0.129.0").glob("@openai/codex-*/vendor/*/codex/codex"))
    return str(binary), "--disable", "plugins"


async def chat(server, *prompts, **params):
    """A new thread with a turn for each prompt, and the ids of those turns."""
    thread = await server.thread(**params)
    return thread, [(await server.turn(thread, prompt))["id"] for prompt in prompts]


async def coding_turn(rig, server, thread):
    (rig.cwd / "a.txt").write_text("a\n")
    edit = patch("*** Add File: b.txt\n+b\n*** Update File: a.txt\n*** Move to: c.txt\n@@\n-a\n+c")
    rig.model.will(respond(reasoning("hm"), shell("echo marker-$((6*7))")), respond(edit), respond(text("édité")))
    return await server.turn(thread, "edit it")


async def read(server, thread):
    return (await server("thread/read", {"threadId": thread, "includeTurns": True}))["thread"]


async def resume(server, thread, **params):
    return await server("thread/resume", {"threadId": thread, **params})


async def fork(server, thread, **params):
    return (await server("thread/fork", {"threadId": thread, **params}))["thread"]


async def path_of(server, thread):
    return Path((await server("thread/read", {"threadId": thread}))["thread"]["path"])


async def pages(server, method, **params):
    found = []
    while True:
        page = await server(method, params)
        found += page["data"]
        if not page["nextCursor"]:
            return found
        params["cursor"] = page["nextCursor"]


async def listed(server, **params):
    return [thread["id"] for thread in await pages(server, "thread/list", **params)]


def prompts(thread):
    items = [item for turn in thread["turns"] for item in turn["items"]]
    return [item["content"][0]["text"] for item in items if item["type"] == "userMessage"]


def heard(model):
    """What the user has said, as the model's latest request has it."""
    parts = [part for item in model.requests[-1]["input"] if item.get("role") == "user" for part in item["content"]]
    return [part["text"] for part in parts if not part["text"].startswith(("<", "Warning"))]


def line(kind, payload, ms=0):
    return orjson.dumps({"timestamp": iso_time(ms), "type": kind, "payload": payload}) + b"\n"


def message(role, said):
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": said}
    return {"type": "message", "role": role, "content": [part]}


def write_rollout(rig, prompt="hello", ms=1_700_000_000_000, **meta):
    """A thread of one turn from before rollouts marked their turns. Gives its id and its path."""
    thread = str(uuid.uuid4())
    path = rig.home / time.strftime(
        f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{thread}.jsonl", time.gmtime(ms / 1000)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    first = {
        "id": thread,
        "timestamp": iso_time(ms),
        "cwd": str(rig.cwd),
        "originator": "tests",
        "cli_version": "0.60.0",
    }
    path.write_bytes(
        line("session_meta", first | {"source": "cli", "model_provider": "scripted"} | meta, ms)
        + line("response_item", message("user", prompt), ms)
        + line("event_msg", {"type": "user_message", "message": prompt}, ms)
        + line("event_msg", {"type": "agent_message", "message": "hi"}, ms)
        + line("response_item", message("assistant", "hi"), ms)
    )
    return thread, path
