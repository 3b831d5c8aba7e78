"""A replay gives the same events whatever form a rollout has on disk."""

import pytest

from appserver.testing import respond, text
from appserver.threads.rollout import compression
from support.events import Mirror, events, history, reaches, subscribe
from support.history import coding_turn, path_of, write_rollout

pytestmark = pytest.mark.differs("Codex has no event stream")

FORMS = {
    "crlf": lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n")),
    "blank lines": lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\n\n")),
    "no last newline": lambda path: path.write_bytes(path.read_bytes().rstrip()),
    "compressed": lambda path: compression.compress(str(path)),
}


async def replayed(rig, thread):
    server = await rig.start()
    last = await subscribe(server, thread, 0)
    await server.wait(lambda each: each.get("params", {}).get("event", {}).get("sequence") == last)
    found = events(server)
    assert Mirror().take(*found).history() == await history(server, thread)
    await server.close()
    return [(each["event"]["eventId"], each.get("typedEvent")) for each in found]


@pytest.mark.parametrize("form", FORMS)
async def test_a_rollout_in_another_form_replays_the_same(rig, server, model, form):
    await coding_turn(rig, server, thread := await server.thread())
    # Longer than one read of the file.
    model.will(respond(*(text(letter * 30_000) for letter in "abé")))
    await server.turn(thread)
    path = await path_of(server, thread)
    await server.close()
    expected = await replayed(rig, thread)
    FORMS[form](path)
    assert await replayed(rig, thread) == expected


async def test_a_legacy_rollout_with_a_torn_end_replays_and_goes_on(rig, server):
    thread, path = write_rollout(rig)
    path.write_bytes(path.read_bytes() + b'{"timestamp":"2025-01-01T00:00:00.000Z","type":"event_msg","pay')
    before = await replayed(rig, thread)
    await subscribe(server, thread, 0)
    await server("thread/resume", {"threadId": thread})
    await reaches(server, "turn/completed", turn=await server.begin(thread))
    live = [each["event"]["eventId"] for each in events(server)]
    await server.close()
    after = await replayed(rig, thread)
    assert after[: len(before)] == before
    assert {event_id for event_id, _ in after} <= set(live)
