"""Cut the connection or kill the server anywhere, and subscribe again: the client's state equals `thread/read`."""

import itertools
import random

import pytest

from appserver.testing import patch, reasoning, respond, shell, text
from support.effort import seeds
from support.events import Mirror, events, history, reaches, subscribe

pytestmark = pytest.mark.differs("Codex has no event stream")
CUTS = 12


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.random
async def test_a_client_that_resubscribes_misses_nothing(rig, model, seed):
    chance, files = random.Random(seed), itertools.count()

    def reply(_):
        words = text(*(f"w{number} " for number in range(chance.randrange(1, 6))))
        work = [[], [], shell("touch a; echo a; echo b"), patch(f"*** Add File: {next(files)}\n+x")]
        return respond(reasoning("hm", "m") if chance.random() < 0.3 else [], words, chance.choice(work))

    model.default = reply
    listening, mirror, ever = await rig.listen(), Mirror(), {}
    client = await rig.connect(listening.url)
    thread = await client.thread(approvalPolicy="untrusted")

    async def rejoin():
        client = await rig.connect(listening.url)
        client.answer = lambda request: {"decision": chance.choice(["accept", "decline"])}
        if chance.random() < 0.5:
            await client("thread/resume", {"threadId": thread})
        await subscribe(client, thread, mirror.last)
        await client("thread/resume", {"threadId": thread})
        return client

    def keep(found):
        for each in found:
            event = each["event"]
            identity = event["eventId"], event["type"], event["payload"]
            assert ever.setdefault(event["sequence"], identity) == identity

    async def drive(client, until):
        """Keeps a turn going."""
        while not until():
            since = len(client.log)
            if (await client("thread/read", {"threadId": thread}))["thread"]["status"]["type"] != "active":
                await client.begin(thread)
            await client.wait(lambda m: m.get("method") == "agentSession/event", since)

    for _ in range(CUTS):
        client, wanted = await rejoin(), chance.randrange(1, 30)
        await drive(client, lambda client=client, wanted=wanted: len(events(client)) >= wanted)
        mirror.take(*events(client)[:wanted])
        if chance.random() < 0.4:
            await listening.kill()
            listening = await rig.listen()
        client.link.socket.transport.abort()
        await client.close()
        keep(events(client))

    client = await rejoin()
    await reaches(client, "turn/completed", turn=await client.begin(thread))
    keep(events(client))
    mirror.take(*events(client))
    assert mirror.history() == await history(client, thread)
    assert {item["status"] for item in mirror.canonical.values()}.isdisjoint({"pending", "inProgress"})
    for item_id, streamed in mirror.streamed.items():
        if (item := mirror.canonical[item_id])["kind"] == "agentMessage" and item["status"] == "completed":
            assert item["payload"]["text"].startswith(streamed)
