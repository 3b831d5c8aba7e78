"""A client's state, built from `agentSession/event` alone, and the checks that every event must pass."""

from pydantic import TypeAdapter

from appserver.protocol.events import AgentSessionEventNotification

_SHAPE = TypeAdapter(AgentSessionEventNotification)
_STAMP = ("eventId", "sequence", "sessionId", "threadId", "turnId", "timestamp")


class Mirror:
    def __init__(self):
        self.last = 0
        self.thread = None
        self.turns = {}
        self.canonical = {}
        self.streamed = {}

    def take(self, *notifications):
        for each in notifications:
            _SHAPE.validate_python(each, strict=True, extra="forbid")
            event = each["event"]
            assert event["sequence"] > self.last
            self.last = event["sequence"]
            if typed := each.get("typedEvent"):
                assert all(typed["params"][name] == event[name] for name in _STAMP)
            self._take_event(event["type"], event["turnId"], event["payload"])
            match each.get("canonicalEvent"):
                case {"method": "thread/updated", "params": thread}:
                    self.thread = thread
                case {"method": "turn/updated", "params": turn}:
                    self._take_items(*turn["items"])
                case {"method": "item/updated", "params": item}:
                    self._take_items(item)
        return self

    def _take_event(self, kind, turn_id, payload):
        if "turn" in payload:
            items = self.turns.get(turn_id, {}).get("items", {})
            self.turns[turn_id] = payload["turn"] | {"items": items}
        elif "item" in payload and turn_id in self.turns:
            self.turns[turn_id]["items"][payload["item"]["id"]] = payload["item"]
        elif "delta" in payload:
            self.streamed[payload["itemId"]] = self.streamed.get(payload["itemId"], "") + payload["delta"]
        elif kind == "thread/reverted":
            for dropped in payload["turnIds"]:
                del self.turns[dropped]

    def _take_items(self, *items):
        for item in items:
            assert self.canonical.get(item["itemId"], item)["ordinal"] == item["ordinal"]
            self.canonical[item["itemId"]] = item

    def history(self):
        """As `thread/read` gives it."""
        return [turn | {"items": list(turn["items"].values()), "itemsView": "full"} for turn in self.turns.values()]


def events(client, since=0):
    return client.events("agentSession/event", since)


async def reaches(client, kind, since=0, turn=None):
    def matches(message):
        event = message["params"]["event"] if message.get("method") == "agentSession/event" else {}
        return event.get("type") == kind and turn in (None, event["turnId"])

    return await client.wait(matches, since)


async def subscribe(client, thread, after=None):
    return (await client("agentSession/subscribe", {"threadId": thread, "afterSequence": after}))["sequence"]


async def history(client, thread):
    return (await client("thread/read", {"threadId": thread, "includeTurns": True}))["thread"]["turns"]
