"""Logs, on stderr. structlog loads with the first line that is written."""

import contextlib
import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

MAX_FIELD_CHARS = 16_000
_LEVELS = ("debug", "info", "warning", "error")
_wanted = os.environ.get("APPSERVER_LOG", "").lower()
_THRESHOLD = _LEVELS.index(_wanted if _wanted in _LEVELS else "warning")


@cache
def _logger() -> Any:
    import structlog

    as_json = os.environ.get("LOG_FORMAT") == "json"
    return structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            _fit_to_show,
            structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(colors=False),
        ],
    )


def _fit_to_show(_logger: object, _level: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Fields quote other programs, which may say anything at any length."""
    from appserver.runtime.secrets import without_secrets

    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    return {**fields, **{name: without_secrets(text, limit=MAX_FIELD_CHARS) for name, text in texts.items()}}


def _write(level: str, event: str, fields: dict[str, Any]) -> None:
    if _LEVELS.index(level) >= _THRESHOLD:
        # The log may be on a full disk, or a pipe that nobody holds.
        with contextlib.suppress(OSError):
            getattr(_logger(), level)(event, **fields)


def debug(event: str, **fields: Any) -> None:
    _write("debug", event, fields)


def info(event: str, **fields: Any) -> None:
    _write("info", event, fields)


def warning(event: str, **fields: Any) -> None:
    _write("warning", event, fields)


def error(event: str, **fields: Any) -> None:
    _write("error", event, fields)
