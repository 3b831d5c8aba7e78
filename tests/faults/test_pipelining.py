"""Random real requests, sent without waiting: one answer each, as if each scope had run them in order."""

import base64
import collections
import tomllib

import pytest

from appserver.testing import respond, shell, stall, text
from support.effort import rounds, seeded
from support.history import chat
from support.turns import said

pytestmark = pytest.mark.differs("Codex leaves turns open")
ANY, REFUSED = object(), object()


class Expectations:
    """What the server must hold by now. Each step gives a request, and what a part of its answer must be."""

    def __init__(self, chance, threads, cwd):
        self.chance, self.threads, self.cwd = chance, threads, cwd
        self.names, self.goals, self.archived, self.setting = {}, {}, set(), None
        self.steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]

    def step_name(self, thread, word):
        if thread not in self.archived:
            self.names[thread] = word
            return "thread/name/set", {"threadId": thread, "name": word}, lambda result: result == {}
        return []

    def step_read(self, thread, word):
        name, params = self.names.get(thread), {"threadId": thread, "includeTurns": self.chance.random() < 0.5}
        return "thread/read", params, lambda result: result["thread"]["name"] == name

    def step_set_goal(self, thread, word):
        if thread not in self.archived:
            self.goals[thread] = word
            params = {"threadId": thread, "objective": word, "status": "paused"}
            return "thread/goal/set", params, lambda result: result["goal"]["objective"] == word
        return []

    def step_get_goal(self, thread, word):
        if (goal := self.goals.get(thread)) and thread not in self.archived:
            return "thread/goal/get", {"threadId": thread}, lambda result: result["goal"]["objective"] == goal
        return []

    def step_shelve(self, thread, word):
        if thread in self.archived or self.chance.random() < 0.3:
            self.archived ^= {thread}
            return "thread/archive" if thread in self.archived else "thread/unarchive", {"threadId": thread}, _is_object
        return []

    def step_resume(self, thread, word):
        return "thread/resume", {"threadId": thread}, REFUSED if thread in self.archived else _is_object

    def step_turn(self, thread, word):
        return "turn/start", {"threadId": thread, "input": said(word)}, REFUSED if thread in self.archived else ANY

    def step_disturb(self, thread, word):
        method = self.chance.choice(
            """thread/unsubscribe thread/compact/start thread/fork thread/rollback thread/queue/add thread/shellCommand
            thread/turns/list thread/settings/update thread/list thread/search agentSession/subscribe turn/interrupt
            review/start config/mcpServer/reload""".split()  # noqa: SIM905
        )
        params = {"threadId": thread, "numTurns": 1, "input": said(word), "clientUserMessageId": word, "turnId": ""}
        params |= {"command": "true", "searchTerm": "w", "target": {"type": "custom", "instructions": word}}
        return method, params, ANY

    def step_write_setting(self, thread, word):
        self.setting = word
        return "config/value/write", {"keyPath": "desktop.a", "value": word, "mergeStrategy": "replace"}, _is_object

    def step_read_setting(self, thread, word):
        setting = self.setting
        return "config/read", {}, lambda result: (result["config"].get("desktop") or {}).get("a") == setting

    def step_process(self, thread, word):
        data, handle = base64.b64encode(word.encode()).decode(), {"processHandle": word}
        return [
            ("process/spawn", handle | {"command": ["cat"], "cwd": self.cwd, "streamStdin": True}, _is_object),
            ("process/writeStdin", handle | {"deltaBase64": data, "closeStdin": True}, _is_object),
        ]

    def step_nonsense(self, thread, word):
        return self.chance.choice(["thread/read", "turn/start", word]), {"threadId": 1}, REFUSED


def _is_object(result):
    return isinstance(result, dict)


@pytest.mark.random
async def test_pipelined_requests_agree_with_a_model_of_the_server(rig, model, record_property):
    chance, sent = seeded("pipelining"), 0
    replies = [lambda: respond(text("a")), lambda: respond(shell("true")), lambda: stall(text("a")[:2])]
    for _ in range(rounds(2)):
        rig.configure()
        model.default, server = respond(text("a")), await rig.start()
        threads = [(await chat(server, "first"))[0] for _ in range(3)]
        model.default, state = (
            lambda _: chance.choices(replies, [6, 2, 1])[0](),
            Expectations(chance, threads, server.cwd),
        )
        for _ in range(10):
            since, waiting = len(server.log), {}
            for _ in range(chance.randrange(1, 60)):
                sent += 1
                requests = chance.choice(state.steps)(chance.choice(threads), f"w{sent}")
                for method, params, expected in requests if isinstance(requests, list) else [requests]:
                    waiting[server.send(method, params)] = method, expected
            for number, (method, expected) in waiting.items():
                answer = await _answer(server, number, since)
                if expected is REFUSED:
                    assert "error" in answer, (method, answer)
                elif expected is not ANY:
                    assert "result" in answer and expected(answer["result"]), (method, answer)
        assert await server.close() == 0
        answered = collections.Counter(message["id"] for message in server.log if "method" not in message)
        assert answered == dict.fromkeys(server.methods, 1)
        ended = [event["turn"]["id"] for event in server.events("turn/completed")]
        assert len(ended) == len(set(ended))
        assert tomllib.loads((rig.home / "config.toml").read_text()).get("desktop", {}).get("a") == state.setting
        model.received.clear()
    record_property("figures", f"{sent} pipelined steps")


async def _answer(server, number, since):
    """A message may wait behind a compaction whose model is silent, until the user interrupts that."""
    for _ in range(60):
        try:
            return await server.wait(lambda m: m.get("id") == number and "method" not in m, since, timeout=0.5)
        except TimeoutError:
            for thread in (await server("thread/loaded/list", {}))["data"]:
                server.send("turn/interrupt", {"threadId": thread, "turnId": ""})
    raise AssertionError(f"{server.methods[number]} got no answer")
