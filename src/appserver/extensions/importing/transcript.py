"""Reads the conversation in one of Claude Code's session files. It blocks."""

from __future__ import annotations

import hashlib
import os
from datetime import datetime
from typing import NamedTuple

import orjson

from appserver.extensions.documents import Json, listed, string, table, trimmed
from appserver.protocol.errors import RpcError
from appserver.runtime.files import open_regular

MAX_SESSION_BYTES = 256 << 20
_MAX_NOTE_CHARS = 2000
_MAX_TITLE_CHARS = 120


class Exchange(NamedTuple):
    """A user's message, and all that the agent said and did after it."""

    at_ms: int
    prompt: str
    replies: list[str]


class Transcript(NamedTuple):
    cwd: str
    title: str
    exchanges: list[Exchange]
    sha256: str


def read_transcript(path: str) -> Transcript:
    """Lines that cannot be read are passed over, since the last may still be in writing."""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_SESSION_BYTES:
        raise RpcError(f"{path} is not a file of {MAX_SESSION_BYTES >> 20} MiB or less")
    digest, facts, exchanges = hashlib.sha256(), dict[str, str](), list[Exchange]()
    with open(path, "rb", opener=open_regular) as file:
        for line in file:
            digest.update(line)
            try:
                record = table(orjson.loads(line.removeprefix(b"\xef\xbb\xbf")))
            except ValueError:
                continue
            given = {key: value for key in ("cwd", "customTitle", "aiTitle") if (value := trimmed(record.get(key)))}
            facts = {**facts, **given, "cwd": facts.get("cwd") or given.get("cwd", "")}
            if record.get("type") in ("user", "assistant") and not (record.get("isMeta") or record.get("isSidechain")):
                _add(exchanges, record, path)
    if not exchanges or not os.path.isabs(cwd := facts["cwd"]) or not os.path.isdir(cwd):
        raise RpcError(f"{path} holds no conversation in a folder that still exists")
    title = facts.get("customTitle") or facts.get("aiTitle") or exchanges[0].prompt.strip().partition("\n")[0]
    return Transcript(cwd, title[:_MAX_TITLE_CHARS], exchanges, digest.hexdigest())


def _add(exchanges: list[Exchange], record: Json, path: str) -> None:
    content = table(record.get("message")).get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(map(table, listed(content)))
    said = "\n\n".join(text for block in blocks if block.get("type") == "text" and (text := trimmed(block.get("text"))))
    notes = list(filter(None, map(_note, blocks)))
    if exchanges:
        exchanges[-1].replies.extend([said, *notes] if said and record["type"] == "assistant" else notes)
    if said and record["type"] == "user":
        try:
            seconds = datetime.fromisoformat(str(record.get("timestamp"))).timestamp()
        except ValueError:
            seconds = os.path.getmtime(path)
        exchanges.append(Exchange(int(seconds * 1000), said, []))


def _note(block: Json) -> str | None:
    """Another agent's tools are not ours, so their calls and results become text."""
    if block.get("type") == "tool_use":
        label, text = f"Tool call: {block.get('name')}", orjson.dumps(block.get("input")).decode()
    elif block.get("type") == "tool_result":
        parts = (string(table(part).get("text")) or "" for part in listed(block.get("content")))
        label, text = (
            "Tool error" if block.get("is_error") else "Tool result",
            string(block.get("content")) or "\n".join(parts),
        )
    else:
        return None
    return f"[{label}]\n{text[:_MAX_NOTE_CHARS]}{'...' * (len(text) > _MAX_NOTE_CHARS)}"
