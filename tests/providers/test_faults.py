"""A provider that breaks at any byte gives exactly one `turn/completed`, and runs no command twice."""

import asyncio

import pytest

from appserver.providers import anthropic, chat, responses
from appserver.testing import HttpReply, fail, reasoning, respond, shell, text, vendors
from support.effort import rounds, seeded

ROUNDS = rounds(30)
PATHS = {"responses": responses.PATH, "chat": chat.PATH, "anthropic": anthropic.PATH}
RATE_LIMITED = b'\n\ndata: {"type":"error","error":{"type":"rate_limit_error","message":"try again in 1ms"}}\n\n'
# A comment in front makes the scripted model send a stream as it is.
AS_IS = b":\n"


def cut(body, at, rng):
    return HttpReply(AS_IS + body[:at])


def stalled(body, at, rng):
    return HttpReply(AS_IS + body[:at], rest=asyncio.Event().wait)


def garbled(body, at, rng):
    # No byte that could redirect the command's output, or start another command.
    return HttpReply(AS_IS + body[:at] + bytes([rng.choice(b'"{}[],:\n\r\x00\xff0 ')]) + body[at + 1 :])


def repeated(body, at, rng):
    if rng.random() < 0.5:
        # Whole events again, as from a proxy that reconnects.
        at = body.index(b"\n\n", min(at, len(body) - 2)) + 2
        return HttpReply(AS_IS + body[:at] + body[body.rfind(b"\n\n", 0, rng.randrange(at)) + 1 :])
    return HttpReply(AS_IS + body[:at] + body[rng.randrange(at + 1) :])


def replayed(body, at, rng):
    """All but the end comes twice, so the call surely does."""
    return HttpReply(AS_IS + body[: body.rindex(b"\n\n", 0, -2) + 2] + body)


def rate_limited(body, at, rng):
    return fail(429, retry_after_ms="1") if at % 3 == 0 else HttpReply(AS_IS + body[:at] + RATE_LIMITED)


@pytest.mark.differs("Codex runs the calls of a response that then breaks")
@pytest.mark.parametrize("api", PATHS)
@pytest.mark.random
async def test_a_fault_at_any_byte(api, rig, model):
    rig.configure(tables="stream_idle_timeout_ms = 700", wire_api=api, retries=2)
    server = await rig.start()
    rng = seeded(api)
    faults = [cut, stalled, garbled, repeated, replayed, rate_limited]
    plans = {}

    def play(request):
        """Asks for the command until the conversation holds an answer to a call, as a model would."""
        if vendors.tool_outputs(request.json):
            return respond(text("done"))
        whole, first = plans[request.json["model"]]
        return first.pop() if first else whole

    async def run(name):
        thread = await server.thread(model=name, sandbox="danger-full-access")
        return thread, await server.turn(thread)

    model.default = play
    for number in range(ROUNDS):
        whole = respond(reasoning("a", "b"), text("c", "é"), shell(f"echo run >> {number}.log"))
        body, fault = vendors.render(whole, PATHS[api]).body, faults[number % len(faults)]
        plans[f"{number}-{fault.__name__}"] = whole, [fault(body, rng.randrange(len(body)), rng)]
    names = list(plans)
    for start in range(0, ROUNDS, 25):
        batch, since = names[start : start + 25], len(server.log)
        for name, (thread, turn) in zip(batch, await asyncio.gather(*map(run, batch)), strict=True):
            number, fault = name.split("-")
            log = rig.cwd / f"{number}.log"
            runs = len(log.read_text().splitlines()) if log.exists() else 0
            commands = [item for item in turn["items"] if item["type"] == "commandExecution"]
            assert turn["status"] == "completed", (name, turn["error"])
            # A garbled or repeated call can be a sound call to something else.
            assert len(commands) <= 1 and runs in ((0, 1) if fault in ("garbled", "repeated") else (1,)), name
            begun = [
                event["item"]["id"] for event in server.events("item/started", since) if event["threadId"] == thread
            ]
            assert sorted(begun) == sorted(item["id"] for item in turn["items"]), name
    await server.close()
    ended = [event["threadId"] for event in server.events("turn/completed")]
    assert len(ended) == len(set(ended)) == ROUNDS
