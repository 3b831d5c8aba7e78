"""Shows a turn to a person at a terminal."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any, TextIO

import orjson

if TYPE_CHECKING:
    from appserver.client.client import Message

# These could move the cursor or reorder text, and so disguise a command that is up for approval.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKS = {"pending": " ", "inProgress": ">", "completed": "x"}


def printable(text: str, stream: TextIO) -> str:
    plain = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return plain.encode(stream.encoding, "backslashreplace").decode(stream.encoding)


class Transcript:
    """The agent's words go to `answer`, and what it does goes to `activity`."""

    def __init__(self, answer: TextIO | None = None, activity: TextIO | None = None) -> None:
        self._answer, self._activity = answer or sys.stdout, activity or sys.stderr
        self._unfinished: TextIO | None = None
        self._streamed: set[str] = set()

    def show(self, message: Message) -> None:
        params = message.params
        match message.method:
            case "item/agentMessage/delta":
                self._streamed.add(params["itemId"])
                self._write(self._answer, params["delta"])
            case "item/commandExecution/outputDelta":
                self._streamed.add(params["itemId"])
                self._write(self._activity, params["delta"])
            case "item/started":
                self._begin(params["item"])
            case "item/completed":
                self._finish(params["item"])
            case "turn/plan/updated":
                self.note("\n".join(f"[{_MARKS[step['status']]}] {step['step']}" for step in params["plan"]))
            case "warning":
                self.note(f"warning: {params['message']}")
            case "error" if params["willRetry"]:
                self.note(params["error"]["message"])
            case "turn/completed" if (turn := params["turn"])["status"] != "completed":
                self.note(f"Turn {turn['status']}" + (f": {turn['error']['message']}" if turn["error"] else "."))

    def pose(self, request: Message) -> None:
        """Says what an approval is for, and leaves the line open for the answer."""
        params = request.params
        if reason := params.get("reason") or params.get("message"):
            self.note(reason)
        if wanted := params.get("permissions") or params.get("additionalPermissions"):
            self.note(f"Permissions: {orjson.dumps(wanted).decode()}")
        self._end_line()
        subject = f"`{params['command']}`" if params.get("command") else "this"
        self._write(self._activity, f"Allow {subject}? [y/N] ")

    def answered(self, answer: str | None) -> None:
        """Closes the line that `pose` left open. None says that the terminal has echoed the answer."""
        if answer is None:
            self._unfinished = None
        else:
            self._write(self._activity, f"{answer}\n")

    def note(self, text: str) -> None:
        self._end_line()
        self._write(self._activity, text.rstrip("\n") + "\n")

    def _begin(self, item: Any) -> None:
        match item["type"]:
            case "commandExecution":
                self.note(f"$ {item['command']}")
            case "fileChange":
                for change in item["changes"]:
                    moved = f" -> {to}" if (to := change["kind"].get("move_path")) else ""
                    self.note(f"{change['kind']['type']} {change['path']}{moved}\n{change['diff']}")
            case "mcpToolCall" | "dynamicToolCall":
                self.note(f"{item['tool']}({orjson.dumps(item['arguments']).decode()})")

    def _finish(self, item: Any) -> None:
        if item["id"] in self._streamed:
            self._streamed.remove(item["id"])
        elif item["type"] == "agentMessage":
            self._write(self._answer, item["text"])
        elif item.get("aggregatedOutput"):
            self.note(item["aggregatedOutput"])
        self._end_line()
        if item.get("status") in ("failed", "declined"):
            self.note(
                f"({item['status']}, exit code {code})" if (code := item.get("exitCode")) else f"({item['status']})"
            )

    def _end_line(self) -> None:
        if self._unfinished:
            self._write(self._unfinished, "\n")

    def _write(self, stream: TextIO, text: str) -> None:
        if text:
            if self._unfinished is not stream:
                self._end_line()
            stream.write(printable(text, stream))
            stream.flush()
            self._unfinished = None if text.endswith("\n") else stream
