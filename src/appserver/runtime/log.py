"""Logs, on stderr. structlog loads with the first line that is written."""

import contextlib
import os
import sys
from functools import cache
from typing import Any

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
            structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(colors=False),
        ],
    )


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
