"""The one place where an exception becomes a JSON-RPC error."""

from __future__ import annotations

import asyncio
from typing import Any

from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime import log
from appserver.runtime.wire import encode


def failure(request_id: Any, error: BaseException) -> bytes:
    if isinstance(error, ValueError) and "embedded null" in str(error):
        error = RpcError("Invalid request: a path, argument or variable may not hold a NUL character")
    refusal = error if isinstance(error, RpcError) else RpcError(_describe(error), INTERNAL_ERROR)
    # A message may quote a file name that is not UTF-8.
    body = {"code": refusal.code, "message": refusal.message.encode(errors="replace").decode()}
    if refusal.data is not None:
        body["data"] = refusal.data
    return encode({"id": request_id, "error": body})


def _describe(error: BaseException) -> str:
    if isinstance(error, asyncio.CancelledError):
        return "the connection closed before this request finished"
    if isinstance(error, OSError) and error.errno:
        cause = f"{error.strerror} (os error {error.errno})"
        return f"{cause}: {error.filename}" if error.filename else cause
    log.error("a request failed", exc_info=error)
    return f"internal error: {error!r}"
