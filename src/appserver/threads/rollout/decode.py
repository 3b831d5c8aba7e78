"""The lines of a rollout as records, whoever wrote them. No I/O."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import orjson

from appserver.runtime.clock import END_OF_TIME
from appserver.threads import records
from appserver.threads.rollout import legacy, policies
from appserver.threads.rollout.items import from_stored, text_of
from appserver.threads.rollout.spelling import Json, camel, camel_keys
from appserver.threads.settings import Settings

# What reading a torn line, or one of a shape that we do not know, may raise.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, OverflowError)

TURN_KINDS = frozenset({"task_started", "turn_started", "task_complete", "turn_complete", "turn_aborted"})
ITEM_KINDS = frozenset({"item_started", "item_completed"})
CONTEXT_KINDS = frozenset({"response_item", "compacted"})
SETTINGS_KINDS = frozenset({"thread_settings_applied", "turn_context"})
KINDS = TURN_KINDS | ITEM_KINDS | CONTEXT_KINDS | SETTINGS_KINDS | legacy.KINDS | {"token_count", "thread_rolled_back"}
KINDS |= {"realtime_item"}

_OURS_ALONE: dict[str, Callable[..., records.Record]] = {each.__name__: each for each in records.OURS_ALONE}
_COUNTS = ("totalTokens", "inputTokens", "cachedInputTokens", "outputTokens", "reasoningOutputTokens")
_NO_USAGE = dict.fromkeys((*_COUNTS, "cacheWriteInputTokens"), 0)
_MAX_COUNT = 1 << 53
# A NamedTuple's own constructor takes three times as long.
_new_record = tuple.__new__


class Decoder:
    """Takes lines in order. Those of `ITEM_KINDS` and `CONTEXT_KINDS` may be left out."""

    def __init__(self, settings: Settings, unnamed: int = 0) -> None:
        self.settings = settings
        # How many items have been named by us, since their events have no ids.
        self.unnamed = unnamed
        self.turn_ids: list[str] = []
        self._turn: Any = None
        self._implied = False
        # Codex's review marks no start of its own. A second turn begins inside it, and both end with one line.
        self._in_review = False
        self._last_item: Json = {}
        self._last_message: list[Json] = []

    @property
    def is_in_turn(self) -> bool:
        return self._turn is not None

    def decode(self, kind: str, data: bytes, position: int) -> list[records.Record]:
        """Nothing, for a line that cannot be read."""
        if kind in ITEM_KINDS:
            return [record] if (record := self.item(kind, data)) else []
        if kind not in KINDS:
            return []
        try:
            line = orjson.loads(data)
            return self._records(kind, line["payload"], line.get("appserver"), position)
        except UNREADABLE:
            return []

    def item(self, kind: str, data: bytes) -> records.ItemStarted | records.ItemCompleted | None:
        """As `decode`, for a line of `ITEM_KINDS`."""
        try:
            line = orjson.loads(data)
            payload = line["payload"]
            item: Any = from_stored(payload["item"])
            item["startedAtMs"], item["completedAtMs"] = payload.get("started_at_ms"), payload.get("completed_at_ms")
            if "appserver" in line:
                item |= line["appserver"] or {}
            fields = _checked(payload["turn_id"], item)
        except UNREADABLE:
            return None
        if kind == "item_started":
            return _new_record(records.ItemStarted, fields)
        if item["type"] == "agentMessage":
            self._last_message = [item]
        elif item["type"] == "enteredReviewMode":
            self._in_review = True
        return _new_record(records.ItemCompleted, fields)

    def _records(self, kind: str, payload: Json, ours: Json | None, position: int) -> list[records.Record]:
        if kind == "response_item":
            return [records.ContextAdded(self._turn and self._turn["id"], payload)] if _is_sound(payload) else []
        if kind in legacy.KINDS:
            return self._legacy_item(payload, position)
        if kind in SETTINGS_KINDS:
            if ours:
                self.settings = Settings(**{name: ours[name] for name in Settings._fields if name in ours})
            else:
                self.settings = policies.updated(self.settings, payload.get("thread_settings", payload))
            return [records.SettingsApplied(self.settings)]
        match kind:
            case "task_started" | "turn_started":
                return [self.start(payload, implied=False)]
            case "token_count" if ours:
                return [_OURS_ALONE[ours["record"]](**ours["fields"])]
            case "token_count":
                return [self._usage(payload["info"])] if payload["info"] else []
            case "realtime_item":
                spoken: Any = camel_keys(payload) | {"type": camel(payload["type"])}
                return [records.RealtimeItem(spoken)]
            case "compacted":
                return [_compaction(payload)]
            case "thread_rolled_back":
                dropped = list(map(_text, ours["turns"])) if ours else self.turn_ids[::-1][: payload["num_turns"]][::-1]
                del self.turn_ids[max(0, len(self.turn_ids) - len(dropped)) :]
                self._turn = None
                return [records.Reverted(dropped)]
        return [self._end(kind, payload, ours)]

    def start(self, payload: Json, *, implied: bool) -> records.TurnStarted:
        self._turn = _turn(payload, "completed" if implied else "inProgress")
        self._implied, self._last_item, self._last_message = implied, {}, []
        self.turn_ids.append(self._turn["id"])
        return records.TurnStarted(self._turn)

    def _end(self, kind: str, payload: Json, ours: Json | None) -> records.TurnEnded:
        begun, error = self._turn or {}, payload.get("error")
        status = "interrupted" if kind == "turn_aborted" else "failed" if error else "completed"
        turn = _turn(payload | {"turn_id": payload.get("turn_id") or begun["id"]}, status)
        if error:
            turn["error"] = {"message": error["message"], "codexErrorInfo": _error_info(error.get("codex_error_info"))}
            turn["error"] |= {"additionalDetails": None, "misalignment": None}
        if turn["id"] == begun.get("id"):
            turn["startedAt"] = turn["startedAt"] or begun["startedAt"]
            if status == "completed" and self._last_message:
                turn |= {"items": self._last_message, "itemsView": "summary"}
        if turn["id"] == begun.get("id") or self._in_review:
            self._turn, self._in_review = None, False
        return records.TurnEnded(turn | ours if ours else turn)

    def _legacy_item(self, event: Json, position: int) -> list[records.Record]:
        item: Any = from_stored(legacy.item_of(event))
        found: list[records.Record] = []
        # The oldest rollouts mark no turns: each message from the user begins one.
        if item["type"] == "userMessage" and (self._implied or not self._turn):
            found.append(self.start({"turn_id": f"rollout-{position}"}, implied=True))
        elif item["type"] == "enteredReviewMode" and not self._turn:
            self._in_review = True
            found.append(self.start({"turn_id": event.get("turn_id") or f"rollout-{position}"}, implied=True))
        last = self._last_item
        if item["type"] == last.get("type") == "reasoning":
            item = last | {part: last[part] + item[part] for part in ("summary", "content")}
        elif item["id"] is None:
            self.unnamed += 1
            item["id"] = f"item-{self.unnamed}"
        turn_id, self._last_item = _checked(event.get("turn_id") or self.turn_ids[-1], item)
        return [*found, records.ItemCompleted(turn_id, item)]

    def _usage(self, info: Json) -> records.UsageCounted:
        usage: Any = {part: _NO_USAGE | camel_keys(info[f"{part}_token_usage"]) for part in ("total", "last")}
        usage["modelContextWindow"] = window = info.get("model_context_window")
        counts = [usage[part][name] for part in ("total", "last") for name in _NO_USAGE]
        if not all(type(each) is int and abs(each) < _MAX_COUNT for each in (*counts, window or 0)):
            raise ValueError("later turns add to these counts, so they are whole numbers")
        return records.UsageCounted(self.turn_ids[-1] if self.turn_ids else "", usage)


def _text(value: Any) -> str:
    if type(value) is not str:
        raise TypeError(f"expected a string, found {value!r}")
    return value


def _checked(turn_id: Any, item: Json) -> tuple[str, Json]:
    if type(turn_id) is not str or type(item["id"]) is not str or type(item.get("text", "")) is not str:
        raise TypeError("an item's ids and text are strings")
    if item["type"] == "userMessage":
        _text(text_of(item))
        _text("".join(part["type"] for part in item["content"]))
    return turn_id, item


def _is_sound(item: Json) -> bool:
    """Whether an item of the model's context has what we read of it. Other kinds and fields may be a newer Codex's."""
    try:
        texts, parts = [item["type"], item.get("call_id") or "", item.get("namespace") or ""], []
        match item["type"]:
            case "message":
                texts.append(item["role"])
                parts = item["content"]
            case "function_call" | "custom_tool_call":
                texts += item["call_id"], item["name"], item["arguments" if "arguments" in item else "input"]
            case "function_call_output" | "custom_tool_call_output" if type(item["output"]) not in (str, dict):
                parts = item["output"]
            case "reasoning":
                parts = item["summary"] + (item.get("content") or [])
        for part in parts:
            texts += part["type"], part["text"] if part["type"].endswith("text") else part.get("text", "")
    except UNREADABLE:
        return False
    return type(parts) is list and all(type(each) is str for each in texts)


def _time(value: Any) -> int | None:
    if value is not None and not 0 <= value < END_OF_TIME:
        raise ValueError(f"expected a time, found {value!r}")
    return value and int(value)


def _turn(payload: Json, status: str) -> Any:
    return {
        "id": _text(payload["turn_id"]),
        "rootTurnId": payload.get("root_turn_id"),
        "items": [],
        "itemsView": "notLoaded",
        "status": status,
        "error": None,
        "startedAt": _time(payload.get("started_at")),
        "completedAt": _time(payload.get("completed_at")),
        "durationMs": payload.get("duration_ms"),
    }


def _error_info(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {camel(kind): camel_keys(details) for kind, details in stored.items()}
    return stored and camel(stored)


def _compaction(payload: Json) -> records.ContextReplaced:
    summary, context = payload["message"], payload.get("replacement_history")
    if context is None:
        context = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]}]
    return records.ContextReplaced([*filter(_is_sound, context)], summary)
