"""Shortcuts for tests of commands and patches."""

import asyncio
import os
import re
import uuid
from pathlib import Path

from appserver.testing import call, respond

ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "it needs to"}


async def run(server, model, *calls, thread=None, **settings):
    """One turn in which the model makes these calls, one after another. Gives their items."""
    model.will(*(each if callable(each) else respond(each) for each in calls))
    turn = await server.turn(thread or await server.thread(**settings))
    return [item for item in turn["items"] if item["type"] not in ("userMessage", "agentMessage")]


def decide(server, decision):
    server.answer = lambda request: {"decision": decision}


def questions(server):
    return [m["params"] for m in server.log if m.get("method", "").endswith("requestApproval")]


def type_into(model, chars, **arguments):
    """A reply that writes to the session that the model last heard of."""

    def reply(_request):
        session = re.findall(r"session ID (\d+)", str(model.tool_outputs()))[-1]
        return respond(call("write_stdin", {"session_id": int(session), "chars": chars, **arguments}))

    return reply


async def until(condition, seconds=10):
    """For what sends no message, such as the end of a process."""
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


class Sleeper:
    """A command that waits, and that can be told from every other process."""

    def __init__(self):
        self.seconds = f"100.{uuid.uuid4().int % 10**12}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def count(self):
        return sum(self._is_ours(pid) for pid in os.listdir("/proc") if pid.isdigit())

    def _is_ours(self, pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes() == f"sleep\0{self.seconds}\0".encode()
        except OSError:
            return False
