"""The envelopes of messages."""

from typing import Any, NotRequired

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import RequestId


class W3cTraceContext(TypedDict, total=False):
    traceparent: str | None
    tracestate: str | None


class JSONRPCRequest(TypedDict):
    id: RequestId
    method: str
    params: NotRequired[Any]
    trace: NotRequired[W3cTraceContext | None]


class JSONRPCNotification(TypedDict):
    method: str
    params: NotRequired[Any]


class JSONRPCResponse(TypedDict):
    id: RequestId
    result: Any


class JSONRPCErrorError(TypedDict):
    code: int
    message: str
    data: NotRequired[Any]


class JSONRPCError(TypedDict):
    id: RequestId
    error: JSONRPCErrorError


JSONRPCMessage = TypeAliasType("JSONRPCMessage", JSONRPCRequest | JSONRPCNotification | JSONRPCResponse | JSONRPCError)
