"""Params invented from the schema, for every method: never an internal error, a traceback or a hang."""

import contextlib
import itertools

from appserver.protocol.errors import RpcError
from support.chatgpt import sign_in
from support.effort import rounds, seeded
from support.faults import Findings, attempt, settle, start_enclosed
from support.history import listed
from support.inventing import PARAMS, Inventor
from support.mcp_setup import TINY, stdio
from support.plugins import marketplace
from support.turns import held_turn, said

TRIES = 12
METHODS_PER_SERVER = 35


class World:
    """One server in a new home, with something of each kind for requests to name."""

    def __init__(self, rig, chance, number, findings):
        self.rig, self.chance, self.findings = rig, chance, findings
        rig.home, rig.user = rig.root / f"{number}/home", rig.root / f"{number}/user"
        rig.home.mkdir(parents=True)
        self.inventor = Inventor(chance, rig.root / f"{number}/files", rig.model.url)
        self.answered = []

    async def start(self):
        self.inventor.known["marketplacepath"] = [marketplace(self.rig.user, "demo")]
        self.configure()
        if self.chance.random() < 0.5:
            sign_in(self.rig)
        self.server = await start_enclosed(self.rig)

    def configure(self):
        self.rig.configure(tables=stdio("s", TINY, extra="") if self.chance.random() < 0.1 else "")

    async def furnish(self, method):
        server, inventor = self.server, self.inventor
        self.configure()
        inventor.folder = inventor.folder.with_name(method.replace("/", "-"))
        inventor.lay_out_files()
        self.thread = await server.thread()
        inventor.known["threadid"], inventor.known["turnid"] = [self.thread], []
        if method.startswith(("thread", "turn", "review", "project", "agentSession")):
            inventor.learn({"turn": await server.turn(self.thread, "a b")})
        if method.startswith("turn/") or self.chance.random() < 0.2:
            inventor.known["turnid"].append((await held_turn(server, self.rig.model, self.thread))[0])
        # The methods that make what this one names.
        group = method.rpartition("/")[0]
        for maker in sorted({f"{group}/{verb}" for verb in ("create", "add", "spawn", "install", "list")} & {*PARAMS}):
            for _ in range(3):
                await self.ask(maker)

    async def ask(self, method):
        params = self.inventor.params(method)
        try:
            self.inventor.learn(await self.server(method, params))
            self.answered.append(method)
        except RpcError:
            pass
        except (TimeoutError, EOFError) as error:
            self.findings.add(f"{method} got no answer: {type(error).__name__}", params)
            self.findings.check()
        self.findings.look((method, params))

    async def try_out(self, method):
        since = len(self.server.log)
        await self.furnish(method)
        for _ in range(TRIES):
            await self.ask(method)
        await settle(self.server, since, patience=0.05)
        # What was accepted must also work when a turn uses it.
        for thread in self.inventor.known["threadid"]:
            await attempt(self.server, "turn/start", {"threadId": thread, "input": said("go")})
        await settle(self.server, since)
        self.findings.look(f"a turn after {method}")

    async def read_back(self):
        assert await self.server.close() == 0
        self.configure()
        server = await start_enclosed(self.rig)
        for thread in await listed(server, modelProviders=[]):
            await server("thread/read", {"threadId": thread, "includeTurns": True})
            with contextlib.suppress(RpcError):
                await server("thread/resume", {"threadId": thread})
        await server.close()
        self.findings.look("reading back")


async def test_any_params_get_a_result_or_a_refusal(rig):
    chance, findings, answered, numbers = seeded("params"), Findings(rig), [], itertools.count()
    passes = (rounds(1) + 3) // 4
    for _ in range(passes):
        methods = chance.sample(sorted(PARAMS), len(PARAMS))
        for first in range(0, len(methods), METHODS_PER_SERVER):
            await (world := World(rig, chance, next(numbers), findings)).start()
            for method in methods[first : first + METHODS_PER_SERVER]:
                await world.try_out(method)
            await world.read_back()
            answered += world.answered
            rig.model.received.clear()
    tried = passes * TRIES * len(PARAMS)
    print(f"figures: {tried} invented requests to {len(PARAMS)} methods; {len({*answered})} methods gave results")
    findings.check()
    assert len({*answered}) > len(PARAMS) / 2
