"""What a provider's refusals mean, and how long to wait before trying again."""

from __future__ import annotations

import os
from typing import Any

import orjson

from appserver.providers.conversation import ModelError

MAX_RETRY_WAIT_SECONDS = 120

_FINAL = {
    "context_length_exceeded": "contextWindowExceeded",
    "insufficient_quota": "usageLimitExceeded",
    "usage_limit_reached": "usageLimitExceeded",
    "usage_not_included": "usageLimitExceeded",
    "model_not_found": "modelNotFound",
    "invalid_prompt": "badRequest",
}
_BY_STATUS = {400: "badRequest", 401: "unauthorized", 500: "internalServerError", 503: "serverOverloaded"}


def from_status(status: int, body: bytes, retry_after: str | None) -> ModelError:
    try:
        error = orjson.loads(body)["error"]
    except (ValueError, TypeError, KeyError):
        error = None
    if not isinstance(error, dict):
        error = {"message": error or body[:2000].decode(errors="replace")}
    message = f"the provider answered {status}: {error.get('message')}"
    if final := _final_kind(error):
        return ModelError(message, final)
    info: Any = _BY_STATUS.get(status, "other")
    if status == 429:
        info = {"responseTooManyFailedAttempts": {"httpStatusCode": status}}
    wait = float(retry_after) if retry_after and retry_after.isdecimal() else None
    return ModelError(message, info, retryable=status in (408, 429) or status >= 500, retry_after=wait)


def from_event(error: dict[str, Any]) -> ModelError:
    """An error inside a stream that had begun well."""
    message = str(error.get("message") or "the provider failed without saying why")
    final = _final_kind(error)
    return ModelError(message, final) if final else disconnected(message)


def disconnected(cause: str) -> ModelError:
    info = {"responseStreamDisconnected": {"httpStatusCode": None}}
    return ModelError(f"stream disconnected before completion: {cause}", info, retryable=True)


def _final_kind(error: dict[str, Any]) -> str | None:
    return _FINAL.get(str(error.get("code"))) or _FINAL.get(str(error.get("type")))


def backoff(error: ModelError, attempt: int) -> float:
    """Seconds to wait after the failure of `attempt`, counted from 0."""
    jitter = 0.9 + os.urandom(1)[0] / 1280
    wait: float = 0.2 * 2 ** min(attempt, 8) * jitter if error.retry_after is None else error.retry_after
    return min(wait, MAX_RETRY_WAIT_SECONDS)
