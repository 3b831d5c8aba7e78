"""A connection with handlers that the test holds open, fails and cancels."""

import asyncio

import orjson
from hypothesis import given
from hypothesis import strategies as st

from appserver.rpc.catalog import Route
from appserver.rpc.connection import MAX_OPEN_REQUESTS, Connection
from appserver.rpc.methods import Method
from appserver.rpc.outbox import Outbox
from appserver.runtime.app import App
from appserver.scopes.keys import THREAD
from appserver.scopes.scheduler import Scheduler


class Bench:
    def __init__(self):
        self.app, self.answers, self.running, self.began = App("/nonexistent"), [], {}, []
        for name, handler in {"slow": self.slow, "quick": self.quick}.items():
            for scope in (THREAD, THREAD._replace(shared=True)):
                declared = Method(f"{name} {scope.shared}", handler, scope, False, "work", True)
                self.app.additions.methods[declared.name] = Route(declared, {"schema": {"type": "any"}, "gates": []})
        self.connection = Connection(self.app, Outbox(lambda batch: self.answers.extend(map(orjson.loads, batch))))
        self.connection.handshake = {}

    def quick(self, ctx, params):
        self.began.append(params["n"])
        return {}

    async def slow(self, ctx, params):
        self.began.append(params["n"])
        self.running[params["n"]] = end = asyncio.get_running_loop().create_future()
        return await end

    def send(self, number, key, kind="slow", shared=False):
        request = {"id": number, "method": f"{kind} {shared}", "params": {"threadId": key, "n": number}}
        self.connection.receive(orjson.dumps(request))

    async def settle(self):
        while True:
            before = len(self.began), len(self.answers)
            for _ in range(8):
                await asyncio.sleep(0)
            if before == (len(self.began), len(self.answers)):
                return


REQUEST = st.tuples(st.sampled_from("ab"), st.sampled_from(["slow", "slow", "quick"]), st.booleans())
ENDING = st.tuples(st.integers(0, 9), st.sampled_from(["result", "failure", "cancellation"]))


@given(st.lists(st.lists(REQUEST, min_size=1, max_size=4) | ENDING, max_size=25))
def test_pipelined_requests_each_get_one_answer_in_scope_order(steps):
    async def run():
        bench, sent = Bench(), []

        def check():
            answered = {answer["id"] for answer in bench.answers}
            for number, (key, _, shared) in enumerate(sent):
                ahead = [each for n, each in enumerate(sent[:number]) if each[0] == key and n not in answered]
                assert (number in bench.began) == (not ahead or (shared and all(each[2] for each in ahead)))

        async def end(choice, how):
            future = bench.running.pop(list(bench.running)[choice % len(bench.running)])
            {"result": future.set_result, "failure": future.set_exception, "cancellation": future.cancel}[how](
                OSError(5, "failed") if how == "failure" else "done"
            )
            await bench.settle()

        for step in steps:
            if isinstance(step, list):
                for request in step:
                    bench.send(len(sent), *request)
                    sent.append(request)
                await bench.settle()
            elif bench.running:
                await end(*step)
            check()
        while bench.running:
            await end(0, "result")
        assert sorted(answer["id"] for answer in bench.answers) == list(range(len(sent)))
        assert len(bench.app.get(Scheduler)) == 0

    asyncio.run(run())


async def test_saturated_input_is_refused_and_a_closed_connection_frees_its_keys():
    bench = Bench()
    for number in range(MAX_OPEN_REQUESTS + 1):
        bench.send(number, "a")
    await bench.settle()
    assert [(each["id"], each["error"]["code"]) for each in bench.answers] == [(MAX_OPEN_REQUESTS, -32001)]
    await bench.connection.aclose()
    await bench.settle()
    assert len(bench.answers) == MAX_OPEN_REQUESTS + 1
    assert len(bench.app.get(Scheduler)) == 0
