"""A home as a release left it, with that release's answers about it.

To record one, put the release's `src` first on the path:
`PYTHONPATH=RELEASE/src:tests python -m support.released_home SCRATCH_FOLDER > tests/threads/homes/VERSION.jsonl`
"""

import asyncio
import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import appserver
from appserver.testing import respond, text
from appserver.testing.rig import APPSERVER, Rig
from support.events import events, subscribe
from support.history import chat, coding_turn, fork
from support.turns import ended, held_turn, said

_ROOT = "/ROOT"
_STATE = "appserver/state-v1.sqlite"
_TOOL = {"type": "function", "name": "lookup", "description": "Looks up.", "inputSchema": {"type": "object"}}


def unpack(rig, version):
    """Writes the home, and gives its threads by role, and each question with its answer."""
    recorded = (Path(__file__).parents[1] / f"threads/homes/{version}.jsonl").read_text()
    threads, *entries = map(json.loads, recorded.replace(_ROOT, str(rig.root)).splitlines())
    for entry in entries:
        if "file" in entry:
            (path := rig.home / entry["file"]).parent.mkdir(parents=True, exist_ok=True)
            if entry["file"] == _STATE:
                with closing(sqlite3.connect(path)) as state:
                    state.executescript(entry["text"])
            else:
                path.write_text(entry["text"])
                os.utime(path, ns=(entry["changed"],) * 2)
    return threads, [entry for entry in entries if "method" in entry]


async def answer(server, method, params):
    if method != "agentSession/subscribe":
        return await server(method, params)
    since = len(server.log)
    last = await subscribe(server, params["threadId"], 0)
    await server.wait(lambda _: any(each["event"]["sequence"] == last for each in events(server, since)), since)
    await server("agentSession/unsubscribe", params)
    return [[each["event"][name] for name in ("sequence", "eventId", "type")] for each in events(server, since)]


async def _work(rig, server):
    roots = [
        {"id": "kit", "location": {"type": "environment", "environmentId": "local", "path": str(rig.root / "kit")}}
    ]
    coded = await server.thread(dynamicTools=[_TOOL], selectedCapabilityRoots=roots, model="chosen")
    await coding_turn(rig, server, coded)
    forked = (await fork(server, coded))["id"]
    await server.turn(forked, "in the fork")
    compacted, _ = await chat(server, "before the notes", historyMode="legacy")
    rig.model.will(respond(text("the notes")))
    await server("thread/compact/start", {"threadId": compacted})
    await ended(server, compacted, 2)
    await server.turn(compacted, "taken back")
    await server("thread/rollback", {"threadId": compacted, "numTurns": 1})
    (archived, _), (deleted, _) = await chat(server, "put away"), await chat(server, "thrown away")

    await server("thread/name/set", {"threadId": coded, "name": "Café"})
    section = (await server("threadSection/create", {"name": "Soon"}))["section"]["id"]
    await server("thread/section/move", {"threadId": coded, "sectionId": section})
    project = {"name": "Shop", "roots": [{"path": str(rig.cwd)}], "idempotencyKey": "shop", "threads": [coded]}
    await server("project/import", project)
    await server("thread/metadata/update", {"threadId": forked, "gitInfo": {"branch": "topic"}})
    pinned = {"threadId": coded, "attachmentType": "pr", "identityKey": "7", "payload": {"open": True}}
    await server("thread/attachment/add", pinned)
    await server("thread/goal/set", {"threadId": coded, "objective": "ship", "status": "paused", "tokenBudget": 900})
    await server("thread/archive", {"threadId": archived})
    await server("thread/delete", {"threadId": deleted})

    turn, _ = await held_turn(server, rig.model, killed := await server.thread(), "cut short")
    await server("thread/queue/add", {"threadId": killed, "input": said("queued"), "clientUserMessageId": turn})
    await server.kill()
    return {
        "coded": coded,
        "forked": forked,
        "compacted": compacted,
        "archived": archived,
        "deleted": deleted,
        "killed": killed,
    }


def _questions(threads):
    yield from (("thread/list", {"archived": each}) for each in (False, True))
    yield from (("thread/search", {"searchTerm": each}) for each in ("édité", "away"))
    yield from ((each, {}) for each in ("threadSection/list", "project/list"))
    yield from ((each, {"threadId": threads["coded"]}) for each in ("thread/attachment/list", "thread/goal/get"))
    yield "thread/queue/list", {"threadId": threads["killed"]}
    for thread in (thread for role, thread in threads.items() if role != "deleted"):
        yield "thread/read", {"threadId": thread, "includeTurns": True}
        yield "agentSession/subscribe", {"threadId": thread}


def _file(home, path):
    entry = {"file": str(path.relative_to(home)), "changed": path.stat().st_mtime_ns}
    if entry["file"] != _STATE:
        # Of the index, which holds nothing of its own, only the name is kept.
        return entry | {"text": "" if path.name.startswith("index-") else path.read_text()}
    with closing(sqlite3.connect(path)) as state:
        pragmas = (
            f"PRAGMA {n} = {state.execute(f'PRAGMA {n}').fetchone()[0]};" for n in ("journal_mode", "user_version")
        )
        return entry | {"text": "\n".join([*pragmas, *state.iterdump()])}


async def _record(root):
    env = {"PYTHONPATH": str(Path(appserver.__file__).parents[1])}
    async with Rig(root, APPSERVER) as rig:
        entries = [threads := await _work(rig, await rig.start(env=env))]
        server = await rig.start(env=env)
        for method, params in _questions(threads):
            entries.append({"method": method, "params": params, "answer": await answer(server, method, params)})
    kept = [path for path in sorted(rig.home.rglob("*")) if path.is_file() and path.name != "config.toml"]
    entries += [_file(rig.home, path) for path in kept]
    print("\n".join(json.dumps(each, separators=(",", ":")) for each in entries).replace(str(root), _ROOT))


if __name__ == "__main__":
    asyncio.run(_record(Path(sys.argv[1]).resolve()))
