"""SIGKILL at random points of mixed work: nothing acknowledged is lost, every thread resumes, no child survives."""

import asyncio
import collections
import contextlib
import itertools
import os
import tomllib
from pathlib import Path

import pytest

from appserver.testing import patch, respond, shell, text, vendors
from support.commands import until
from support.effort import rounds, seeded
from support.history import fork, listed, resume
from support.mcp_setup import TINY, stdio, use
from support.plugins import marketplace, write

KILLS_PER_HOME = 25
PLUGIN_FILES = [f"data/{number}" for number in range(10)]
STUBBORN = "trap '' TERM HUP; setsid sleep 600 & sleep 600"


def processes():
    """The command line of each live process. The tests have a process namespace of their own."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if line := Path(f"/proc/{pid}/cmdline").read_bytes():
                found[pid] = line
    return found


class Home:
    """Work of each kind, and what servers have acknowledged of it."""

    def __init__(self, rig, chance, counts):
        self.rig, self.chance, self.counts, self.numbers = rig, chance, counts, itertools.count()
        rig.configure()
        self.plugin = {"marketplacePath": marketplace(rig.user, "demo"), "pluginName": "demo"}
        self.turns, self.names, self.settings, self.installed = {}, {}, {}, None
        self.touched = set()
        self.progress = asyncio.Queue()

    def reply(self, request):
        if request.json["input"][-1].get("role") != "user" and vendors.tool_outputs(request.json):
            return respond(text("all ", "done"))
        number = next(self.numbers)
        work = [
            shell(f"echo {number}"),
            shell(f"echo {number}; sleep 0.02", tty=True),
            shell(STUBBORN, yield_time_ms=250),
            patch(f"*** Add File: {number}.txt\n+x"),
            [],
        ]
        return respond(text("é", str(number)), self.chance.choice(work))

    def acknowledged(self, kind):
        self.counts[kind] += 1
        self.progress.put_nowait(None)

    async def converse(self, server, thread):
        if thread is None:
            thread = await server.thread(sandbox=self.chance.choice(["workspace-write", "danger-full-access"]))
            self.turns[thread] = {}
        else:
            await resume(server, thread, excludeTurns=True)
        while True:
            self.touched.add(thread)
            since, words = len(server.log), f"prompt {next(self.numbers)}"
            turn = await server.begin(thread, words)
            self.turns[thread][turn] = {"prompt": words, "items": [], "status": None}
            ended = await server.event("turn/completed", since, threadId=thread)
            assert ended["turn"]["status"] == "completed", ended
            self.acknowledged("turns")
            if self.chance.random() < 0.3:
                self.names.pop(thread, None)
                await server("thread/name/set", {"threadId": thread, "name": words})
                self.names[thread] = words
            if self.chance.random() < 0.1:
                thread = (await fork(server, thread))["id"]
                self.turns[thread] = {}

    async def write_settings(self, server):
        while True:
            key = f"k{next(self.numbers)}"
            await server("config/value/write", {"keyPath": f"desktop.{key}", "value": key, "mergeStrategy": "replace"})
            self.settings[key] = key
            self.acknowledged("config writes")

    async def install(self, server):
        while True:
            version = next(self.numbers)
            write(self.rig.user / "plugins/demo", dict.fromkeys(PLUGIN_FILES, str(version)))
            await server("plugin/install", self.plugin)
            self.installed = version
            self.acknowledged("installs")

    async def call_mcp(self, server):
        table = tomllib.loads(stdio("s", "-IS", TINY, "stubborn"))
        thread = await server.thread(config=table, ephemeral=True)
        while True:
            await use(server, thread, "pid")
            self.counts["MCP calls"] += 1
            self.mcp_is_up.set()
            await asyncio.sleep(0.01)

    async def spawn(self, server):
        for number in itertools.count():
            params = {"command": ["sh", "-c", STUBBORN], "processHandle": str(number), "cwd": str(self.rig.cwd)}
            await server("process/spawn", params)
            await asyncio.sleep(self.chance.uniform(0, 0.1))

    async def work_until_killed(self, server):
        chance, self.progress, self.mcp_is_up = self.chance, asyncio.Queue(), asyncio.Event()
        old = chance.choice([None, *self.turns])
        others = chance.sample([self.write_settings, self.install, self.call_mcp, self.spawn], chance.randrange(5))
        tasks = []
        # An MCP server takes longer to start than most of these servers live.
        if self.call_mcp in others and chance.random() < 0.3:
            others.remove(self.call_mcp)
            tasks.append(asyncio.create_task(self.call_mcp(server)))
            await asyncio.wait_for(self.mcp_is_up.wait(), 60)
        jobs = [self.converse(server, None), self.converse(server, old), *(each(server) for each in others)]
        tasks += map(asyncio.create_task, jobs)

        async def moment():
            # Counted in work done, so that a slow machine is not always killed before any.
            for _ in range(chance.choice([0, 1, 2, 4, 8, 16])):
                await self.progress.get()
            await asyncio.sleep(chance.uniform(0, 0.05))

        await asyncio.wait([*tasks, waiting := asyncio.create_task(moment())], return_when=asyncio.FIRST_COMPLETED)
        await server.kill()
        waiting.cancel()
        for ending in await asyncio.gather(*tasks, return_exceptions=True):
            if not isinstance(ending, EOFError):
                raise ending
        for event in server.events("item/completed"):
            if turn := self.turns[event["threadId"]].get(event["turnId"]):
                turn["items"].append(event["item"])
        for event in server.events("turn/completed"):
            self.turns[event["threadId"]][event["turn"]["id"]]["status"] = event["turn"]["status"]

    async def check(self, server, threads):
        for thread in sorted(threads):
            found = (await resume(server, thread))["thread"]
            stored = {turn["id"]: turn for turn in found["turns"]}
            assert [each for each in stored if each in self.turns[thread]] == list(self.turns[thread])
            assert found["name"] == self.names.get(thread, found["name"])
            for turn_id, heard in self.turns[thread].items():
                items = stored[turn_id]["items"]
                assert stored[turn_id]["status"] in (
                    [heard["status"]] if heard["status"] else ["completed", "interrupted"]
                )
                assert items and items[0]["content"][0]["text"] == heard["prompt"], stored[turn_id]
                assert [item for item in heard["items"] if item not in items] == []
                assert "inProgress" not in [item.get("status") for item in items]
        config = tomllib.loads((self.rig.home / "config.toml").read_text())
        assert self.settings.items() <= config.get("desktop", {}).items()
        if self.installed is not None:
            cache = self.rig.home / "plugins/cache/shop/demo/1.0.0"
            (version,) = {(cache / name).read_text() for name in PLUGIN_FILES}
            assert int(version) >= self.installed and config["plugins"]["demo@shop"]["enabled"]


async def test_kills_at_random_points(rig):
    chance, counts, before = seeded("kills"), collections.Counter(), processes()
    for first in range(0, rounds(20), KILLS_PER_HOME):
        rig.home = rig.root / f"home{first}"
        rig.home.mkdir()
        home = Home(rig, chance, counts)
        rig.model.default = home.reply
        for _ in range(min(KILLS_PER_HOME, rounds(20) - first)):
            server = await rig.start()
            await home.check(server, home.touched)
            home.touched.clear()
            await home.work_until_killed(server)
            counts["kills"] += 1
            try:
                await until(lambda: processes().keys() <= before.keys(), seconds=20)
            except TimeoutError:
                pytest.fail(f"alive after kill {counts['kills']}: {processes().items() - before.items()}")
            rig.model.received.clear()
        await home.check(server := await rig.start(), home.turns)
        assert {thread for thread, turns in home.turns.items() if turns} <= {*await listed(server)}
        await server.close()
        counts["threads"] += len(home.turns)
    print("figures:", ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())))
