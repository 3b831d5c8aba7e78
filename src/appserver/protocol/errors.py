"""Errors that reach the client. Cheap to import, unlike the rest of this package."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from appserver.protocol.turns import TurnError

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
OVERLOADED = -32001
# Begins the warning that ends a subscription to numbered events.
STREAM_ENDED = "the event stream has ended"


class RpcError(Exception):
    """A JSON-RPC error. Codex gives nearly every refusal the default code, and clients match on that."""

    def __init__(self, message: str, code: int = INVALID_REQUEST, data: Any = None) -> None:
        super().__init__(message)
        self.message, self.code, self.data = message, code, data


class TurnFailure(Exception):
    """Ends a turn as failed. `info` is a `CodexErrorInfo`."""

    def __init__(self, message: str, info: Any = "other", details: str | None = None) -> None:
        super().__init__(message)
        self.message, self.info, self.details = message, info, details

    def view(self) -> TurnError:
        return {
            "message": self.message.encode(errors="replace").decode(),
            "codexErrorInfo": self.info,
            "additionalDetails": self.details,
            "misalignment": None,
        }
