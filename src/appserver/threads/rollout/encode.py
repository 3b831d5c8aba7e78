"""Records as the lines of a rollout. No I/O.

A record's first line carries its number, and under `appserver` whatever Codex's
form would lose. Any further lines are echoes: they repeat something for Codex's sake, and we never read them.
"""

from __future__ import annotations

from typing import Any

from appserver.threads import records
from appserver.threads.rollout import items, legacy, policies
from appserver.threads.rollout.spelling import Json, difference, snake, snake_keys
from appserver.threads.settings import Settings, given

# Marks the end of a turn that left no item unfinished and no turn queued.
AT_REST = "appserver_at_rest"
_TIMES = ("startedAtMs", "completedAtMs")


def lines_of(
    record: records.Record, thread_id: str, settings: Settings | None, *, is_legacy: bool = False
) -> list[Json]:
    match record:
        case records.Deltas():
            return []
        case records.ContextAdded(_, added):
            return [{"type": "response_item", "payload": added}]
        case records.ItemStarted(turn_id, item):
            return [_item_line("item_started", thread_id, turn_id, item)]
        case records.ItemCompleted(turn_id, item):
            line = _item_line("item_completed", thread_id, turn_id, item)
            echoes = legacy.events_of(line["payload"]["item"], turn_id)
            if echoes and is_legacy:
                # When Codex migrates a legacy rollout it makes an item of each echo, so it must skip the item itself.
                line["type"] = "item_completed"
            return [line, *map(_event, echoes)]
        case records.TurnStarted(turn):
            assert settings
            started = {"type": "task_started", **_turn_fields(turn), "model_context_window": None}
            return [_event(started), {"type": "turn_context", "payload": policies.turn_context(settings, turn["id"])}]
        case records.TurnEnded(turn):
            return [_turn_end(turn)]
        case records.UsageCounted(_, usage):
            info = {
                "total_token_usage": snake_keys(usage["total"]),
                "last_token_usage": snake_keys(usage["last"]),
                "model_context_window": usage["modelContextWindow"],
            }
            return [_event({"type": "token_count", "info": info, "rate_limits": None})]
        case records.SettingsApplied(new):
            event = {
                "type": "thread_settings_applied",
                "thread_id": thread_id,
                "thread_settings": policies.applied(new),
            }
            return [_event(event, new._asdict())]
        case records.ContextReplaced(context, summary):
            return [_compacted(context, summary)]
        case records.RealtimeItem(spoken):
            return [{"type": "realtime_item", "payload": snake_keys(spoken) | {"type": snake(spoken["type"])}}]
        case records.Reverted(turn_ids, restated):
            # Codex would roll back the restated context too.
            count = len(turn_ids) if restated is None else 0
            line = _event({"type": "thread_rolled_back", "num_turns": count}, {"turns": turn_ids})
            return [line] if restated is None else [line, _compacted(restated, "")]
        case _:
            return [aside({"record": type(record).__name__, "fields": record._asdict()})]


def reservation(ceiling: int) -> Json:
    """Says that numbers up to `ceiling` may be spent."""
    return aside({"reserved": ceiling})


def acceptance(thread_id: str, turn: Any, message: Any) -> Json:
    """Says that a message waits for its turn, which may not have begun."""
    return aside({"accepted": {"for": f"{thread_id} {turn['id']}", "turn": turn, "message": message}})


def aside(ours: Json | None = None) -> Json:
    """To Codex, a count of nothing."""
    return _event({"type": "token_count", "info": None, "rate_limits": None}, ours)


def _event(payload: Json, ours: Json | None = None) -> Json:
    line = {"type": "event_msg", "payload": payload}
    return line | {"appserver": ours} if ours else line


def _compacted(context: list[Json], summary: str) -> Json:
    return {"type": "compacted", "payload": {"message": summary, "replacement_history": context}}


def _item_line(kind: str, thread_id: str, turn_id: str, item: Any) -> Json:
    stored = items.to_stored(item)
    times = {"started_at_ms": item.get("startedAtMs"), "completed_at_ms": item.get("completedAtMs")}
    lost = difference(item, items.from_stored(stored) | {name: item.get(name) for name in _TIMES})
    return _event({"type": kind, "thread_id": thread_id, "turn_id": turn_id, "item": stored, **given(**times)}, lost)


def _turn_fields(turn: Any) -> Json:
    return given(
        turn_id=turn["id"],
        root_turn_id=turn["rootTurnId"],
        started_at=turn["startedAt"],
        completed_at=turn["completedAt"],
        duration_ms=turn["durationMs"],
    )


def _turn_end(turn: Any) -> Json:
    error = turn["error"]
    if turn["status"] == "interrupted":
        event = {"type": "turn_aborted", **_turn_fields(turn), "reason": "interrupted"}
    else:
        said = turn["items"][-1].get("text") if turn["items"] else None
        event = {"type": "task_complete", **_turn_fields(turn), "last_agent_message": said}
        if error:
            event["error"] = {"message": error["message"], "codex_error_info": _error_info(error["codexErrorInfo"])}
    return _event(event, error and {"error": error})


def _error_info(info: Any) -> Any:
    if isinstance(info, dict):
        return {snake(kind): snake_keys(details) for kind, details in info.items()}
    return info and snake(info)
