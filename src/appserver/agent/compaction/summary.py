"""Asks the model for a summary, and builds the context that goes on from it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from appserver.agent.compaction.capability import token_limit
from appserver.agent.compaction.size import BYTES_PER_TOKEN, estimate
from appserver.agent.context import tagged
from appserver.agent.goals.authority import is_generated
from appserver.agent.prompts import prompt
from appserver.agent.request import configured_text, model_request
from appserver.protocol.errors import TurnFailure
from appserver.providers.complete import complete
from appserver.providers.conversation import Item, message, text_of
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.items import ContextCompactionThreadItem
    from appserver.protocol.turns import TokenUsageBreakdown

MAX_KEPT_TOKENS = 20_000

_SUMMARY_TAG = "conversation_summary"
_PREFACE = "The conversation grew too long, so you replaced it with these notes. Go on from them."
# Ours and Codex's messages in the user's role.
_NOT_THE_USERS = re.compile(r"<(?:[a-z]+_[a-z_]+|skill)[ >]|# AGENTS\.md instructions")
_COUNTS = ("inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens", "reasoningOutputTokens")


async def compact_on_request(turn: TurnRun) -> None:
    await turn.standing.refresh(turn)
    await compact(turn, automatic=False)


async def compact(turn: TurnRun, *, automatic: bool) -> None:
    """Changes nothing unless it succeeds."""
    for capability in turn.capabilities:
        await capability.before_compaction(turn, automatic)
    shown: ContextCompactionThreadItem = {"type": "contextCompaction", "id": new_id()}
    turn.start_item(shown)
    try:
        context, length = turn.context, len(turn.context)
        notes, spent = await _summarize(turn)
        summary = tagged(_SUMMARY_TAG, f"{_PREFACE}\n\n{notes}")
        kept = _latest_from_user(context[:length], min(MAX_KEPT_TOKENS, token_limit(turn) // 4))
        # A client may have injected items while the model was writing.
        items = [*turn.standing.current(), *kept, message("user", summary), *context[length:]]
        turn.replace_context(items, summary)
        nothing: Any = {"totalTokens": 0} | dict.fromkeys(_COUNTS, 0)
        turn.count_usage(spent or nothing, last=nothing | {"totalTokens": estimate(items)})
    finally:
        turn.complete_item(shown)
    for capability in turn.capabilities:
        await capability.after_compaction(turn, automatic)


async def _summarize(turn: TurnRun) -> tuple[str, TokenUsageBreakdown | None]:
    ask = turn.config.get("compact_prompt") or configured_text(turn, "experimental_compact_prompt_file")
    request = model_request(turn, ())._replace(output_schema=None)
    items = list(request.input)
    while True:
        try:
            asked = request._replace(input=[*items, message("user", ask or prompt("compact"))])
            notes, spent = await complete(turn.provider, asked)
        except TurnFailure as failure:
            size = estimate(items)
            if failure.info != "contextWindowExceeded" or estimate(items := _shrunk(items, size * 2 // 3)) >= size:
                raise
        else:
            if not notes.strip():
                raise TurnFailure("the model gave an empty summary, so the conversation was left as it was")
            return notes.strip(), spent


def _shrunk(items: list[Item], budget: int) -> list[Item]:
    """Cuts the middle out of long items, then drops the oldest. What the user said and earlier notes go last."""
    items = [_clipped(item, max(budget // 4, 200)) for item in items]
    excess = estimate(items) - budget
    dropped: set[int] = set()
    for index in sorted(range(len(items) - 1), key=lambda index: items[index].get("role") == "user"):
        if excess <= 0:
            break
        dropped.add(index)
        excess -= estimate(items[index])
    # A call and its output go together.
    calls = {items[index]["call_id"] for index in dropped if "call_id" in items[index]}
    return [item for index, item in enumerate(items) if index not in dropped and item.get("call_id") not in calls]


def _latest_from_user(context: list[Item], budget: int) -> list[Item]:
    kept: list[Item] = []
    for item in reversed(context):
        if item.get("retain") or (item.get("role") == "user" and not is_generated(_NOT_THE_USERS, text_of(item))):
            kept.append(_clipped(item, budget))
            if (budget := budget - estimate(item)) <= 0:
                break
    return kept[::-1]


def _clipped(item: Item, tokens: int) -> Item:
    if estimate(item) <= tokens:
        return item
    if item["type"] == "message":
        return message(item["role"], _cut(item["content"], tokens))
    return {**item, "output": _cut(item["output"], tokens)} if "output" in item else item


def _cut(content: str | list[dict[str, Any]], tokens: int) -> str:
    if not isinstance(content, str):
        content = "\n".join(part.get("text", "[an attachment was left out to save room]") for part in content)
    data, half = content.encode(), max(1, tokens * BYTES_PER_TOKEN // 2)
    if len(data) <= 2 * half:
        return content
    gap = b"\n[%d bytes were left out to save room]\n" % (len(data) - 2 * half)
    return (data[:half] + gap + data[-half:]).decode(errors="ignore")
