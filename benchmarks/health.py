"""How appserver holds up under load, over time and at rest. These have limits, and no ratio to Codex."""

import asyncio
import os
import subprocess
import time
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from appserver.testing import Driver, HttpReply, respond, text
from benchmarks.chunked import chunked_model
from benchmarks.core import source_tree
from benchmarks.run import Figures, Run, ms, nth, turns_at_once

LIMITS = {
    "p99 of a small request under load, ms": 10,
    "memory gained in a soak, MiB": 5,
    "descriptors gained in a soak, count": 0,
    "tasks gained in a soak, count": 0,
    "children gained in a soak, count": 0,
    "idle processor use, % of a core": 0.5,
    "idle disk writes, bytes": 0,
    "first page of 50,000 threads, ms": 20,
    "peak memory resuming a 1 GB thread, MiB": 150,
    "replaying 100,000 events, ms": 1000,
}


async def responsiveness(run: Run) -> Figures:
    """Small requests, beside 50 turns of 100 deltas a second, a flooding command and searches of a large tree."""
    roots = [str(source_tree(run))]
    async with chunked_model(run, [word + " " for word in run.words(300)], gap=0.01), run.server() as server:
        threads = [await server.thread() for _ in range(50)]
        probe = partial(server, "fs/getMetadata", {"path": "/"})
        await probe()
        flood = {"command": ["cat", "/dev/zero"], "processId": "p", "streamStdoutStderr": True}
        server.send("command/exec", flood | {"disableOutputCap": True, "disableTimeout": True})
        await server.event("command/exec/outputDelta")
        streaming = asyncio.create_task(turns_at_once(server, threads))
        await server.wait(nth(500, lambda message: message.get("method") == "item/agentMessage/delta"))

        async def searching() -> None:
            for query in ("r", "re", "req", "reqh", "reqha"):
                await server("fuzzyFileSearch", {"query": query, "roots": roots})

        load, waits, seen = asyncio.gather(streaming, searching()), [], 0
        while not load.done():
            waits.append(await ms(probe))
            for message in server.log[seen:]:
                message.get("params", {}).pop("deltaBase64", None)
            seen = len(server.log)
            await asyncio.sleep(0.002)
        await load
        await server("command/exec/terminate", {"processId": "p"})
    waits.sort()
    return {
        "median of a small request under load, ms": waits[len(waits) // 2],
        "p99 of a small request under load, ms": waits[len(waits) * 99 // 100],
    }


async def _holdings(run: Run, server: Driver) -> tuple[float, ...]:
    while (await server("thread/loaded/list", {}))["data"]:
        await asyncio.sleep(0.1)
    await asyncio.sleep(1)
    gauges = {gauge["name"]: gauge["value"] for gauge in (await server("server/diagnostics", {}))["gauges"]}
    children = sum(len(path.read_text().split()) for path in Path(f"/proc/{run.pid}/task").glob("*/children"))
    # The pool of connections to the model grows with the busiest moment, and not with time.
    files = sum(not os.readlink(path).startswith("socket:") for path in Path(f"/proc/{run.pid}/fd").iterdir())
    return run.mib("VmRSS"), files, gauges["runtime.tasks"], children


async def soak(run: Run) -> Figures:
    """10,000 turns on 500 threads. The baseline is taken after one more wave of 50 has loaded all the code."""
    async with run.server() as server:

        async def wave() -> None:
            threads = [await server.thread() for _ in range(50)]
            for _ in range(20):
                await turns_at_once(server, threads)
                run.rig.model.received.clear()
                server.log.clear()
            for thread in threads:
                await server("thread/unsubscribe", {"threadId": thread})

        await wave()
        before = await _holdings(run, server)
        for _ in range(10):
            await wave()
        gains = (after - earlier for earlier, after in zip(before, await _holdings(run, server), strict=True))
        return dict(zip((name for name in LIMITS if "soak" in name), gains, strict=True))


def _processor_ns(run: Run) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{run.pid}/task").glob("*/schedstat"))


async def idle(run: Run) -> Figures:
    """Ten seconds of rest, with a loaded thread, a watch and watched skills."""
    (run.rig.home / "skills").mkdir()
    async with run.server() as server:
        await run.finish(server, await server.thread())
        for method, params in (
            ("thread/list", {}),
            ("skills/list", {}),
            ("fs/watch", {"watchId": "w", "path": str(run.rig.cwd)}),
        ):
            await server(method, params)
        await asyncio.sleep(2)

        def spent() -> tuple[int, int]:
            written = int(Path(f"/proc/{run.pid}/io").read_text().split("\nwrite_bytes:")[1].split()[0])
            return _processor_ns(run), written

        before = spent()
        await asyncio.sleep(10)
        after = spent()
    return {
        "idle processor use, % of a core": (after[0] - before[0]) / 1e8,
        "idle disk writes, bytes": after[1] - before[1],
    }


async def _model_thread(run: Run, *replies: HttpReply, compact: bool = False) -> Any:
    async with run.server() as server:
        thread = await server.thread(config={"model_context_window": 100_000_000})
        for reply in replies:
            run.rig.model.will(reply)
            await run.finish(server, thread)
        if compact:
            since = len(server.log)
            await server("thread/compact/start", {"threadId": thread})
            await server.event("turn/completed", since)
        return (await server("thread/read", {"threadId": thread}))["thread"]


async def many_threads(run: Run) -> Figures:
    """Copies of a real rollout, a hundred to a day, in a home that has no index yet."""
    model = await _model_thread(run, respond(text("ok")))
    content, now = Path(model["path"]).read_bytes(), time.time()
    for index in range(50_000):
        then, name = now - 864 * (index + 200), str(uuid.UUID(int=run.rng.getrandbits(128)))
        path = run.rig.home / time.strftime(
            f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{name}.jsonl", time.gmtime(then)
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        dated = time.strftime('"%Y-%m-%dT', time.gmtime(then)).encode()
        today = time.strftime('"%Y-%m-%dT', time.gmtime(now)).encode()
        path.write_bytes(content.replace(model["id"].encode(), name.encode()).replace(today, dated))
        os.utime(path, (then, then))
    async with run.server() as server:

        async def first_page() -> None:
            assert (await server("thread/list", {}))["data"][0]["id"] == model["id"]

        figures = {"first page of 50,000 threads with no index, ms": await ms(first_page)}
        # The oldest come only once all are indexed.
        await server.result(server.send("thread/list", {"sortDirection": "asc"}))
        await asyncio.sleep(3)
        return figures | {"first page of 50,000 threads, ms": await ms(first_page, 9)}


def _repeat_turns(path: Path, times: int) -> None:
    """Repeats the first turn of a rollout, as another program would write it."""
    lines = [orjson.loads(line) for line in path.read_bytes().splitlines()]
    kinds = [line["payload"].get("type") for line in lines]
    first, last = kinds.index("task_started"), kinds.index("task_complete") + 1
    turn_id, ordinal = lines[first]["payload"]["turn_id"].encode(), 0
    with path.open("wb") as file:
        for index, part in enumerate([lines[:first], *[lines[first:last]] * times, lines[last:]]):
            for line in part:
                own = {key: value for key, value in line.items() if key != "appserver_seq"} | {"ordinal": ordinal}
                file.write(orjson.dumps(own).replace(turn_id, str(uuid.UUID(int=index)).encode()) + b"\n")
                ordinal += 1


async def huge_thread(run: Run) -> Figures:
    thread = await _model_thread(run, respond(text(run.prose(15_000))), compact=True)
    path = Path(thread["path"])
    _repeat_turns(path, (1 << 30) // path.stat().st_size + 100)
    async with run.server() as server:
        took = await ms(partial(server, "thread/resume", {"threadId": thread["id"], "excludeTurns": True}))
        await run.finish(server, thread["id"])
        return {"peak memory resuming a 1 GB thread, MiB": run.mib(), "resuming a 1 GB thread, ms": took}


def _replay_unparsed(run: Run, thread: str, last: int) -> tuple[float, int]:
    """How long a new server takes until a client that only counts lines has the last event, and that count."""
    pipe, rig = subprocess.PIPE, run.rig
    with subprocess.Popen([*rig.command, "--stdio"], 0, stdin=pipe, stdout=pipe, cwd=rig.cwd, env=rig.env) as process:
        assert process.stdin and process.stdout
        hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "bench", "version": "1"}}}
        process.stdin.write(orjson.dumps(hello) + b"\n")
        process.stdout.readline()
        began, count, tail = time.perf_counter(), 0, b""
        ask = {"id": 2, "method": "agentSession/subscribe", "params": {"threadId": thread, "afterSequence": 0}}
        process.stdin.write(orjson.dumps(ask) + b"\n")
        while not (tail.endswith(b"\n") and b'"sequence":%d,' % last in tail):
            arrived = process.stdout.read(1 << 16)
            assert arrived
            count, tail = count + arrived.count(b"\n"), tail[-4096:] + arrived[-4096:]
        return (time.perf_counter() - began) * 1e3, count


async def replay(run: Run) -> Figures:
    """Stored item events, the costliest kind: 100 turns of 500 messages, each of which starts and completes."""
    thread = await _model_thread(run, *[respond(*(text(run.prose(10)) for _ in range(500)))] * 100)
    async with run.server() as server:
        before, began, count = _processor_ns(run), time.perf_counter(), 0
        last = (await server("agentSession/subscribe", {"threadId": thread["id"], "afterSequence": 0}))["sequence"]
        for _ in range(100):
            end = await server.wait(
                lambda m: m.get("params", {}).get("typedEvent", {}).get("method") == "turn/completed"
            )
            taken = next(at for at, each in enumerate(server.log, 1) if each is end)
            count += sum(each.get("method") == "agentSession/event" for each in server.log[:taken])
            del server.log[:taken]
        figures = {
            "replaying 100,000 events to a parsing client, ms": (time.perf_counter() - began) * 1e3,
            "processor time of that replay, ms": (_processor_ns(run) - before) / 1e6,
            "peak memory in that replay, MiB": run.mib(),
        }
    took, lines = sorted(_replay_unparsed(run, thread["id"], last) for _ in range(5))[2]
    assert lines > count >= 100_000
    return figures | {"replaying 100,000 events, ms": took}


WORKLOADS = (responsiveness, soak, idle, many_threads, huge_thread, replay)
