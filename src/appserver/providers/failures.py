"""What a provider's refusals mean, and how long to wait before trying again."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from typing import Any

import orjson

from appserver.config.tables import lookup
from appserver.providers.conversation import ModelError

MAX_RETRY_WAIT_SECONDS = 120
MAX_MESSAGE_CHARS = 2000

# By an error's `code` or `type`: those that asking again cannot cure.
_FINAL = {
    "context_length_exceeded": "contextWindowExceeded",
    "exceed_context_size_error": "contextWindowExceeded",
    "insufficient_quota": "usageLimitExceeded",
    "usage_limit_reached": "usageLimitExceeded",
    "usage_not_included": "usageLimitExceeded",
    "billing_error": "usageLimitExceeded",
    "model_not_found": "modelNotFound",
    "invalid_prompt": "badRequest",
    "cyber_policy": "cyberPolicy",
    "bio_policy": "bioPolicy",
}
_PASSING = {
    "server_is_overloaded": "serverOverloaded",
    "slow_down": "serverOverloaded",
    "overloaded_error": "serverOverloaded",
    "rate_limit_exceeded": "rateLimitExceeded",
    "rate_limit_error": "rateLimitExceeded",
}
_BY_STATUS = {
    400: "badRequest",
    401: "unauthorized",
    402: "usageLimitExceeded",
    422: "badRequest",
    500: "internalServerError",
    503: "serverOverloaded",
    529: "serverOverloaded",
}
# Anthropic, vLLM, OpenRouter and LM Studio have no code for a conversation that is too long.
_TOO_LONG = r"prompt is too long|maximum context length|exceeds? (the )?(available )?context|context length of only"


def from_status(status: int, body: bytes, header: Callable[[str], str | None]) -> ModelError:
    error = _error_in(body)
    message = f"the provider answered {status}: {_message(error)}"
    if final := _final_kind(error):
        return ModelError(message, final)
    if status == 404 and "model" in message:
        return ModelError(message, "modelNotFound")
    kind = "responseTooManyFailedAttempts" if status == 429 else "httpConnectionFailed"
    info = _BY_STATUS.get(status) or {kind: {"httpStatusCode": status}}
    wait = _retry_after(header) or _wait_named_in(message)
    if wait and wait > MAX_RETRY_WAIT_SECONDS:
        return ModelError(f"{message} (it asks us to wait {wait:.0f} s)", info)
    return ModelError(message, info, retryable=status in (408, 409, 429) or status >= 500, retry_after=wait)


def from_event(error: Any) -> ModelError:
    """An error inside a stream that had begun well."""
    error = error if isinstance(error, dict) else {"message": error}
    message = _message(error)
    if final := _final_kind(error):
        return ModelError(message, final)
    if passing := _kind(error, _PASSING):
        return ModelError(message, passing, retryable=True, retry_after=_wait_named_in(message))
    return disconnected(message)


def disconnected(cause: str) -> ModelError:
    info = {"responseStreamDisconnected": {"httpStatusCode": None}}
    return ModelError(f"stream disconnected before completion: {cause}", info, retryable=True)


def backoff(error: ModelError, attempt: int) -> float:
    """Seconds to wait after the failure of `attempt`, counted from 0."""
    jitter = 0.9 + os.urandom(1)[0] / 1280
    wait: float = 0.2 * 2 ** min(attempt, 8) * jitter if error.retry_after is None else error.retry_after
    return min(wait, MAX_RETRY_WAIT_SECONDS)


def _error_in(body: bytes) -> dict[str, Any]:
    try:
        parsed = orjson.loads(body)
        error = parsed.get("error") or parsed.get("detail") or (parsed if "message" in parsed else None)
    except (ValueError, AttributeError):
        error = None
    return error if isinstance(error, dict) else {"message": error or body.decode(errors="replace")}


def _message(error: dict[str, Any]) -> str:
    message = str(error.get("message") or error.get("type") or "no reason was given")
    # OpenRouter says only that its provider failed, and puts the cause here.
    if cause := lookup(error, ("metadata", "raw")):
        message = f"{message}: {cause}"
    return message[:MAX_MESSAGE_CHARS]


def _kind(error: dict[str, Any], kinds: dict[str, str]) -> str | None:
    return kinds.get(str(error.get("code"))) or kinds.get(str(error.get("type")))


def _final_kind(error: dict[str, Any]) -> str | None:
    return _kind(error, _FINAL) or ("contextWindowExceeded" if re.search(_TOO_LONG, _message(error)) else None)


def _retry_after(header: Callable[[str], str | None]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := (header(name) or "").strip()):
            return float(value) * unit or 0.001
    if not value:
        return None
    from email.utils import parsedate_to_datetime

    try:
        return max(0.001, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _wait_named_in(message: str) -> float | None:
    found = re.search(r"try again in ([0-9]+(?:\.[0-9]+)?) ?(ms|s)", message)
    return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else None
