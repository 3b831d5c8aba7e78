"""Messages as bytes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import orjson

from appserver.runtime.clock import now_ms
from appserver.runtime.spool import Bytes, Spool


def encode(value: Any) -> bytes:
    return escape_separators(orjson.dumps(value))


def escape_separators(data: bytes) -> bytes:
    # Node's readline ends a line at U+2028 and U+2029.
    if 0xE2 not in data:
        return data
    return data.replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029")


class WrittenResponse(Spool):
    """A response too large to copy. Its handler writes the result here, as JSON in ASCII, and returns this."""

    def __init__(self, request_id: object) -> None:
        super().__init__()
        self.write(b'{"id":%s,"result":' % encode(request_id))


def response_to(request_id: object, result: Any) -> Bytes:
    if type(result) is WrittenResponse:
        result.write(b"}")
        return result.finish()
    return encode({"id": request_id, "result": result})


def notification(method: str, params: Mapping[str, Any]) -> bytes:
    return encode(envelope(method, params, now_ms()))


def envelope(method: str, params: Mapping[str, Any], at_ms: object) -> dict[str, Any]:
    return {"method": method, "params": params, "emittedAtMs": at_ms}


def delta_notifications(method: str, params: Mapping[str, Any], deltas: list[str]) -> list[bytes]:
    """One notification per delta. All but the delta is encoded once."""
    head, key, tail = notification(method, {**params, "delta": None}).partition(b'"delta":null')
    head += key.removesuffix(b"null")
    return [head + encode(delta) + tail for delta in deltas]
