"""The paths that clients wait for most. Each checks its answers, and has a target of its own."""

import asyncio
import base64
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import pybase64

from appserver.testing import respond, shell, text
from benchmarks.chunked import chunked_model
from benchmarks.run import Figures, Run, ms, nth, turns_at_once

# How many times better than Codex, over stdio.
TARGETS = {
    "spawn to initialize, ms": 0.5,
    "spawn to first finished turn, ms": 1.0,
    "request round trip, us": 2.0,
    "pipelined request, us": 5.0,
    "config/read, ms": 5.0,
    "thread/start, ms": 5.0,
    "turn, ms": 10.0,
    "turn with a sandboxed command, ms": 3.0,
    "peak memory after turns, MiB": 2.5,
    "streamed delta, us": 5.0,
    "concurrent threads, one turn each, ms": 5.0,
    "peak memory with those threads, MiB": 3.0,
    "thread/list, all pages, ms": 5.0,
    "turn on a long thread, ms": 8.0,
    "thread/resume of a long thread, ms": 3.0,
    "thread/fork of a long thread, ms": 3.0,
    # The client's own parsing, or our sync, is most of the time of these three.
    "fs/writeFile, large, ms": 1.0,
    "fs/readFile, large, ms": 1.0,
    "fs/readDirectory, large, ms": 1.0,
    "fs/watch change to notification, ms": 5.0,
    "sandboxed command/exec, ms": 3.0,
    "command/exec streamed output, ms": 2.0,
    "fuzzyFileSearch, first, ms": 1.0,
    "fuzzyFileSearch, next keystroke, ms": 5.0,
}


async def start(run: Run) -> Figures:
    ready, answered = [], []
    for _ in range(6):
        began = time.perf_counter()
        async with run.server() as server:
            ready.append(time.perf_counter() - began)
            await run.finish(server, await server.thread())
            answered.append(time.perf_counter() - began)
    # The first start makes the home.
    return {
        "spawn to initialize, ms": statistics.median(ready[1:]) * 1e3,
        "spawn to first finished turn, ms": statistics.median(answered[1:]) * 1e3,
    }


async def rpc(run: Run) -> Figures:
    params, batches = {"path": str(run.rig.cwd)}, run.n(100)
    request = orjson.dumps({"id": 0, "method": "fs/getMetadata", "params": params}) + b"\n"
    async with run.server() as server:

        async def pipelined() -> None:
            for _ in range(batches):
                server.log.clear()
                for part in [request * 50] if run.over == "stdio" else [request] * 50:
                    server.write(part)
                await server.wait(nth(50, lambda message: "id" in message and message["result"]["isDirectory"]))

        return {
            "request round trip, us": await ms(partial(server, "fs/getMetadata", params), run.n(1000)) * 1e3,
            "pipelined request, us": await ms(pipelined) * 1e3 / (batches * 50),
            "config/read, ms": await ms(partial(server, "config/read", {"cwd": str(run.rig.cwd)}), 50),
        }


async def turns(run: Run) -> Figures:
    async with run.server() as server:
        figures = {"thread/start, ms": await ms(server.thread, 7)}
        thread = await server.thread()
        figures["turn, ms"] = await ms(partial(run.finish, server, thread), run.n(20))

        async def with_command() -> None:
            word = run.prose(1)
            run.rig.model.will(respond(shell(f"echo {word}")))
            assert any(word in (item.get("aggregatedOutput") or "") for item in await run.finish(server, thread))

        figures["turn with a sandboxed command, ms"] = await ms(with_command, run.n(10))
        return figures | {"peak memory after turns, MiB": run.mib()}


async def stream(run: Run) -> Figures:
    deltas = [word + " " for word in run.words(run.n(20_000))]
    async with run.server() as server:
        thread = await server.thread()
        await run.finish(server, thread)
        run.rig.model.will(run.rendered(respond(text(*deltas))))
        server.log.clear()
        took = await ms(partial(run.finish, server, thread))
        assert [event["delta"] for event in server.events("item/agentMessage/delta")] == deltas
        return {"streamed delta, us": took * 1e3 / len(deltas)}


async def chunks(run: Run) -> Figures:
    deltas = [word + " " for word in run.words(run.n(5000))]
    async with chunked_model(run, deltas), run.server() as server:
        thread = await server.thread()
        took = await ms(partial(run.finish, server, thread), 3)
        assert [event["delta"] for event in server.events("item/agentMessage/delta")] == deltas * 3
        return {"streamed delta, an HTTP chunk each, us": took * 1e3 / len(deltas)}


async def crowd(run: Run) -> Figures:
    count = run.n(50)
    async with run.server() as server:
        threads = [await server.thread() for _ in range(count)]

        async def in_waves() -> None:
            # Codex refuses requests as overloaded at a few hundred.
            for first in range(0, count, 50):
                await turns_at_once(server, threads[first : first + 50])

        figures = {"concurrent threads, one turn each, ms": await ms(in_waves)}
        figures["peak memory with those threads, MiB"] = run.mib()
    async with run.server() as server:

        async def every_page() -> None:
            seen, cursor = set[str](), None
            while cursor or not seen:
                page = await server("thread/list", {"limit": 100, "cursor": cursor, "sortKey": "updated_at"})
                assert page["data"]
                seen, cursor = seen | {thread["id"] for thread in page["data"]}, page["nextCursor"]
            assert seen == set(threads)

        return figures | {"thread/list, all pages, ms": await ms(every_page, 5)}


async def history(run: Run) -> Figures:
    count = run.n(60)
    async with run.server() as server:
        thread = await server.thread(config={"model_context_window": 100_000_000})
        for _ in range(count):
            run.rig.model.will(respond(*(text(run.prose(200)) for _ in range(5))))
            await run.finish(server, thread, run.prose(50))
        figures = {"turn on a long thread, ms": await ms(partial(run.finish, server, thread), 5)}
    async with run.server() as server:
        await server.thread()

        async def reopen(method: str) -> None:
            assert len((await server(method, {"threadId": thread}))["thread"]["turns"]) == count + 5

        figures["thread/resume of a long thread, ms"] = await ms(partial(reopen, "thread/resume"))
        return figures | {"thread/fork of a long thread, ms": await ms(partial(reopen, "thread/fork"), 3)}


async def files(run: Run) -> Figures:
    # Codex takes no larger message on a socket.
    size = min(run.n(8 << 20), 8 << 20) if run.over == "websocket" else run.n(8 << 20)
    encoded, entries = base64.b64encode(run.rng.randbytes(size)).decode(), run.n(5000)
    path, folder, watched = str(run.rig.cwd / "large.bin"), run.rig.cwd / "many", run.rig.cwd / "watched"
    folder.mkdir()
    watched.mkdir()
    for index in range(entries):
        (folder / f"file{index}").touch()
    async with run.server() as server:

        async def read() -> None:
            assert (await server("fs/readFile", {"path": path}))["dataBase64"] == encoded
            server.log.clear()

        async def listing() -> None:
            assert len((await server("fs/readDirectory", {"path": str(folder)}))["entries"]) == entries

        async def change() -> None:
            server.log.clear()
            (watched / run.prose(2)).touch()
            await server.event("fs/changed")

        write = partial(server, "fs/writeFile", {"path": path, "dataBase64": encoded})
        figures = {
            "fs/writeFile, large, ms": await ms(write, 3),
            "fs/readFile, large, ms": await ms(read, 3),
            "fs/readDirectory, large, ms": await ms(listing, 3),
        }
        await server("fs/watch", {"watchId": "w", "path": str(watched)})
        delays = []
        for _ in range(3):
            await asyncio.sleep(0.3)
            delays.append(await ms(change))
        return figures | {"fs/watch change to notification, ms": statistics.median(delays)}


async def commands(run: Run) -> Figures:
    size, confined = run.n(32 << 20), {"sandboxPolicy": {"type": "workspaceWrite"}}
    streaming = {"processId": "p", "streamStdoutStderr": True, "disableOutputCap": True, "disableTimeout": True}
    async with run.server() as server:

        async def echo() -> None:
            assert (await server("command/exec", confined | {"command": ["echo", "hi"]}))["stdout"] == "hi\n"

        async def flood() -> None:
            sizes = []

            def consume(message: Any) -> bool:
                # A client that kept the output would mostly time its own page faults.
                if message.get("method") == "command/exec/outputDelta":
                    sizes.append(len(pybase64.b64decode(message["params"].pop("deltaBase64"), validate=True)))
                return bool(message.get("id") == request)

            request = server.send(
                "command/exec", confined | streaming | {"command": ["head", f"-c{size}", "/dev/zero"]}
            )
            assert (await server.wait(consume, len(server.log)))["result"]["exitCode"] == 0
            assert sum(sizes) == size

        return {
            "sandboxed command/exec, ms": await ms(echo, 20),
            "command/exec streamed output, ms": await ms(flood, 3),
        }


def source_tree(run: Run) -> Path:
    tree, words = run.inputs / "tree", run.words(400)
    if not tree.exists():
        for _ in range(run.n(2500)):
            folder = tree.joinpath(*run.rng.choices(words[:30], k=run.rng.randint(1, 4)))
            folder.mkdir(parents=True, exist_ok=True)
            for _ in range(20):
                (folder / ("_".join(run.rng.choices(words, k=2)) + ".py")).touch()
        (folder / "request_handler.py").touch()
        subprocess.run(["git", "init", "-q", str(tree)], check=True)
    return tree


async def fuzzy(run: Run) -> Figures:
    roots = [str(source_tree(run))]
    async with run.server() as server:

        async def search(query: str) -> Any:
            return (await server("fuzzyFileSearch", {"query": query, "roots": roots}))["files"]

        first = await ms(partial(search, "r"))
        typed = [await ms(partial(search, "reqhand"[:length])) for length in range(2, 8)]
        assert (await search("reqhand"))[0]["file_name"] == "request_handler.py"
        return {"fuzzyFileSearch, first, ms": first, "fuzzyFileSearch, next keystroke, ms": statistics.mean(typed)}


WORKLOADS = (start, rpc, turns, stream, chunks, crowd, history, files, commands, fuzzy)
