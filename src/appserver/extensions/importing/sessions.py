"""Claude Code's sessions, each of which becomes a thread."""

from __future__ import annotations

import asyncio
import contextlib
import glob
import os
import time
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.overrides import initial_settings
from appserver.agent.showing import agent_message
from appserver.extensions.documents import Json, is_inside, listed, table
from appserver.extensions.importing.place import Place, Plan, Step
from appserver.extensions.importing.transcript import Exchange, read_transcript
from appserver.protocol.errors import RpcError
from appserver.providers.conversation import message
from appserver.runtime.clock import new_id, now_ms
from appserver.runtime.files import locked, stamp, write_atomically
from appserver.threads import records
from appserver.threads.names import Names
from appserver.threads.registry import Threads
from appserver.threads.settings import Origin

if TYPE_CHECKING:
    from appserver.protocol.items import ThreadItem
    from appserver.protocol.turns import Turn
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread

# Codex keeps this file too, so neither imports what the other has.
_LEDGER = "external_agent_session_imports.json"


class _Turns(asyncio.Lock):
    def __init__(self, _app: App) -> None:
        super().__init__()


def _imported(place: Place) -> list[Json]:
    return list(map(table, listed(place.document(f"{place.codex}/{_LEDGER}").get("records"))))


def recent(place: Place, max_age_days: int, limit: int) -> Plan:
    ledger = _imported(place)
    done = [(each.get("source_path"), each.get("source_modified_at")) for each in ledger]
    oldest = time.time_ns() - max_age_days * 86_400 * 10**9
    paths = filter(str.isprintable, glob.glob(f"{glob.escape(place.claude)}/projects/*/*.jsonl"))
    dated = sorted(((seen[2], path) for path in paths if (seen := stamp(path)) and seen[2] >= oldest), reverse=True)
    steps: list[Step] = []
    for modified, path in dated:
        if len(steps) < limit and (os.path.realpath(path), modified) not in done:
            with contextlib.suppress(RpcError, OSError):
                transcript = read_transcript(path)
                if not _thread_of(ledger, path, transcript.sha256):
                    steps.append(step(place, {"path": path, "cwd": transcript.cwd, "title": transcript.title}))
    return Plan(f"Migrate recent sessions from {place.claude}/projects", steps)


def step(place: Place, session: Json) -> Step:
    return Step(session["path"], partial(_import, place, session["path"]), session)


def _thread_of(ledger: list[Json], path: str, sha256: str) -> str | None:
    wanted = os.path.realpath(path), sha256
    found = (each for each in ledger if (each.get("source_path"), each.get("content_sha256")) == wanted)
    return next((str(each.get("imported_thread_id")) for each in found), None)


async def _import(place: Place, path: str) -> str:
    if "\0" in path or not is_inside(path, f"{place.claude}/projects"):
        raise RpcError(f"{path} is not one of the sessions in {place.claude}/projects")
    # Held from the look at the ledger to the entry in it. Only one task waits in a worker thread, so none runs out.
    async with place.app.get(_Turns):
        with contextlib.ExitStack() as stack:
            await asyncio.to_thread(stack.enter_context, locked(f"{place.codex}/appserver/session-imports.lock"))
            return await _import_once(place, path)


async def _import_once(place: Place, path: str) -> str:
    app, modified = place.app, os.stat(path).st_mtime_ns
    transcript = await asyncio.to_thread(read_transcript, path)
    if thread_id := _thread_of(await asyncio.to_thread(_imported, place), path, transcript.sha256):
        return thread_id
    origin = Origin(thread_id := new_id(), thread_id, now_ms(), "appserver")
    thread = app.get(Threads).create(origin, initial_settings(app, {"cwd": transcript.cwd}))
    try:
        for exchange in transcript.exchanges:
            await _replay(thread, exchange)
    finally:
        await app.get(Threads).unload(thread, announced=False)
    await asyncio.to_thread(app.get(Names).set, thread_id, transcript.title)
    record = {
        "source_path": os.path.realpath(path),
        "content_sha256": transcript.sha256,
        "imported_thread_id": thread_id,
        "imported_at": now_ms() // 1000,
        "source_modified_at": modified,
    }
    await asyncio.to_thread(_remember, place, record)
    return thread_id


def _remember(place: Place, record: Json) -> None:
    path = f"{place.codex}/{_LEDGER}"
    ledger = {**place.document(path), "records": [*_imported(place), record]}
    write_atomically(path, orjson.dumps(ledger, option=orjson.OPT_INDENT_2), private=True)


async def _replay(thread: LiveThread, exchange: Exchange) -> None:
    turn_id, seconds = new_id(), exchange.at_ms // 1000
    turn: Turn = {
        "id": turn_id,
        "rootTurnId": turn_id,
        "items": [],
        "itemsView": "notLoaded",
        "status": "inProgress",
        "error": None,
        "startedAt": seconds,
        "completedAt": None,
        "durationMs": None,
    }
    thread.commit(records.TurnStarted(turn))
    content: Any = [{"type": "text", "text": exchange.prompt, "text_elements": []}]
    said: list[tuple[str, str, ThreadItem]] = [
        ("user", exchange.prompt, {"type": "userMessage", "id": new_id(), "clientId": None, "content": content}),
        *(("assistant", text, agent_message(new_id(), text)) for text in exchange.replies),
    ]
    for role, text, item in said:
        item["startedAtMs"] = item["completedAtMs"] = exchange.at_ms
        thread.commit(records.ContextAdded(turn_id, message(role, text)))
        thread.commit(records.ItemCompleted(turn_id, item))
    await thread.end_turn(ended := records.TurnEnded({**turn, "status": "completed", "completedAt": seconds}))
    if error := ended.turn["error"]:
        raise RpcError(error["message"])
