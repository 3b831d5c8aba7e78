"""A thread's numbered events."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.event_entities import CanonicalItem, CanonicalThread, CanonicalTurn
from appserver.protocol.fields import U64


class AgentSessionSubscribeParams(TypedDict):
    threadId: str
    afterSequence: NotRequired[U64 | None]


class AgentSessionSubscribeResponse(TypedDict):
    sequence: U64


class AgentSessionUnsubscribeParams(TypedDict):
    threadId: str


class AgentSessionUnsubscribeResponse(TypedDict):
    pass


class AgentEventStamp(TypedDict):
    eventId: str
    sequence: U64
    sessionId: str
    threadId: str
    turnId: str | None
    timestamp: str


class AgentEvent(AgentEventStamp):
    type: str
    payload: Any


class MessageCreatedParams(AgentEventStamp):
    role: str
    text: str


class TurnLifecycleParams(AgentEventStamp):
    status: Literal["accepted", "queued", "running", "waitingAction", "completed", "failed", "canceled"]


class ItemLifecycleParams(AgentEventStamp):
    itemId: str
    itemType: str
    ordinal: U64
    status: str


class MessageDeltaParams(AgentEventStamp):
    itemId: str
    delta: str


class MessageCreatedEvent(TypedDict):
    method: Literal["message/created"]
    params: MessageCreatedParams


class TurnLifecycleEvent(TypedDict):
    method: Literal["turn/accepted", "turn/started", "turn/completed", "turn/failed"]
    params: TurnLifecycleParams


class ItemLifecycleEvent(TypedDict):
    method: Literal["item/started", "item/completed"]
    params: ItemLifecycleParams


class MessageDeltaEvent(TypedDict):
    method: Literal["item/agentMessage/delta"]
    params: MessageDeltaParams


class ThreadUpdatedEvent(TypedDict):
    method: Literal["thread/updated"]
    params: CanonicalThread


class TurnUpdatedEvent(TypedDict):
    method: Literal["turn/updated"]
    params: CanonicalTurn


class ItemUpdatedEvent(TypedDict):
    method: Literal["item/updated"]
    params: CanonicalItem


TypedEvent = TypeAliasType(
    "TypedEvent", MessageCreatedEvent | TurnLifecycleEvent | ItemLifecycleEvent | MessageDeltaEvent
)
CanonicalEvent = TypeAliasType("CanonicalEvent", ThreadUpdatedEvent | TurnUpdatedEvent | ItemUpdatedEvent)


class AgentSessionEventNotification(TypedDict):
    event: AgentEvent
    typedEvent: NotRequired[TypedEvent]
    canonicalEvent: NotRequired[CanonicalEvent]
