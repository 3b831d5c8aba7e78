"""The usage limits that a ChatGPT plan reports in the headers of each response."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.protocol.account import RateLimitSnapshot, RateLimitWindow

Header = Callable[[str], str | None]


def snapshot(header: Header) -> RateLimitSnapshot | None:
    primary, secondary = _window(header, "primary"), _window(header, "secondary")
    has_credits = header("x-codex-credits-has-credits")
    if not (primary or secondary or has_credits):
        return None
    return {
        "limitId": "codex",
        "limitName": header("x-codex-limit-name"),
        "normalModelSlug": None,
        "primary": primary,
        "secondary": secondary,
        "credits": {
            "hasCredits": _true(has_credits),
            "unlimited": _true(header("x-codex-credits-unlimited")),
            "balance": header("x-codex-credits-balance"),
        }
        if has_credits
        else None,
        "individualLimit": None,
        "spendControlReached": None,
        "planType": None,
        "rateLimitReachedType": None,
    }


def _window(header: Header, name: str) -> RateLimitWindow | None:
    used = _number(header(f"x-codex-{name}-used-percent"))
    if used is None:
        return None
    minutes, resets = (_number(header(f"x-codex-{name}-{field}")) for field in ("window-minutes", "reset-at"))
    return {"usedPercent": min(used, 1 << 30), "windowDurationMins": minutes, "resetsAt": resets}


def _number(text: str | None) -> int | None:
    try:
        return int(float(text) + 0.5) if text and 0 <= float(text) < 1e15 else None
    except ValueError:
        return None


def _true(text: str | None) -> bool:
    return (text or "").lower() in ("true", "1")
