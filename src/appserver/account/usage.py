"""The backend's accounts of usage, in the protocol's shapes. A payload of another shape raises one of `MALFORMED`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from appserver.account.session import Session, plan_type
from appserver.config.tables import Table, camel_case, lookup

if TYPE_CHECKING:
    from appserver.protocol.account import ConsumeAccountRateLimitResetCreditResponse, GetAccountTokenUsageResponse

MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
_REACHED = {
    "rate_limit_reached",
    *(f"workspace_{who}_{what}" for who in ("owner", "member") for what in ("credits_depleted", "usage_limit_reached")),
}


def _fields(table: Table, required: str = "", optional: str = "") -> Any:
    needed = {camel_case(name): table[name] for name in required.split()}
    return needed | {camel_case(name): table.get(name) for name in optional.split()}


def _seconds(moment: str | None) -> int | None:
    return int(datetime.fromisoformat(moment).timestamp()) if moment else None


def _known(word: str, words: str) -> Any:
    return camel_case(word) if word in words.split() else "unknown"


def _window(window: Table | None) -> Table | None:
    if not window:
        return None
    seconds = window["limit_window_seconds"]
    return {
        "usedPercent": round(window["used_percent"]),
        "windowDurationMins": -(-seconds // 60) if seconds > 0 else None,
        "resetsAt": window.get("reset_at"),
    }


def _snapshot(limit_id: str, limit: Table, plan: str) -> Table:
    credits, spending = limit.get("credits"), lookup(limit, ("spend_control", "individual_limit"))
    reached = lookup(limit, ("rate_limit_reached_type", "type"))
    return {
        "limitId": limit_id,
        **_fields(limit, optional="limit_name normal_model_slug"),
        "primary": _window(lookup(limit, ("rate_limit", "primary_window"))),
        "secondary": _window(lookup(limit, ("rate_limit", "secondary_window"))),
        "credits": credits and _fields(credits, "has_credits unlimited", "balance"),
        "individualLimit": spending
        and _fields(spending, "limit used remaining_percent") | {"resetsAt": spending["reset_at"]},
        "spendControlReached": lookup(limit, ("spend_control", "reached")),
        "planType": plan_type(plan),
        "rateLimitReachedType": reached if reached in _REACHED else None,
    }


def _reset_credit(credit: Table) -> Table:
    return {
        "id": credit["id"],
        "resetType": _known(credit["reset_type"], "codex_rate_limits"),
        "status": _known(credit["status"], "available redeeming redeemed"),
        "grantedAt": _seconds(credit["granted_at"]),
        "expiresAt": _seconds(credit.get("expires_at")),
        **_fields(credit, optional="title description"),
    }


def reset_credits(payload: Table) -> Table:
    listed = payload.get("credits")
    return {"availableCount": payload["available_count"], "credits": listed and list(map(_reset_credit, listed))}


def rate_limits(payload: Table, session: Session) -> Any:
    limits = {"codex": payload} | {
        each["metered_feature"]: each for each in payload.get("additional_rate_limits") or ()
    }
    snapshots = {name: _snapshot(name, limit, payload["plan_type"]) for name, limit in limits.items()}
    is_ours = (payload.get("account_id"), payload.get("user_id")) == (session.account_id, session.user_id)
    resets = payload.get("rate_limit_reset_credits")
    return {
        "ordinaryUsageAllowed": lookup(payload, ("rate_limit", "allowed")) if is_ours else None,
        "rateLimits": snapshots["codex"],
        "rateLimitsByLimitId": snapshots,
        "rateLimitResetCredits": resets and reset_credits(resets),
        "accountId": payload.get("account_id"),
        "rateLimitUpsell": payload.get("rate_limit_upsell") if is_ours else None,
    }


def consumption(payload: Table) -> ConsumeAccountRateLimitResetCreditResponse:
    if (outcome := _known(payload["code"], "reset nothing_to_reset no_credit already_redeemed")) == "unknown":
        raise ValueError(f"unknown outcome {payload['code']}")
    return {"outcome": outcome}


def token_usage(stats: Table, thread: Table | None = None) -> GetAccountTokenUsageResponse:
    totals = "lifetime_tokens peak_daily_tokens longest_running_turn_sec current_streak_days longest_streak_days"
    days = stats.get("daily_usage_buckets")
    return {
        "summary": _fields(stats, optional=totals),
        "dailyUsageBuckets": days and [_fields(day, "start_date tokens") for day in days],
        "threadUsage": _thread_usage(thread) if thread else None,
    }


def _thread_usage(thread: Table) -> Any:
    tokens = "net_new_input_tokens cached_input_tokens input_tokens output_tokens total_tokens"
    groups = [
        _fields(group, optional="model reasoning_effort speed")
        | _fields(group, "estimated_usage_credits_micros", tokens)
        for group in thread["groups"]
    ]
    costs = "estimated_usage_usd_micros native_usage_usd_micros"
    return _fields(thread, "thread_id estimated_usage_credits_micros", costs) | {"groups": groups}


def workspace_messages(payload: Table) -> Any:
    messages = [
        {
            "messageId": message["message_id"],
            "messageType": _known(message["message_type"], "headline announcement"),
            "messageBody": message["message_body"],
            "createdAt": _seconds(message.get("created_at")),
            "archivedAt": _seconds(message.get("archived_at")),
        }
        for message in payload.get("messages", ())
    ]
    return {"featureEnabled": True, "messages": messages}
