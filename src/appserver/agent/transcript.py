"""The context in the order that providers insist on: each call followed by its output, and no output without a call."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence

from appserver.agent.tool import search_output
from appserver.providers.conversation import Conversation, EncodedPrefix, Item

ABORTED = "aborted: the turn ended before this call finished, so it may or may not have taken effect"

_OUTPUT_TYPES = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "local_shell_call": "function_call_output",
    "tool_search_call": "tool_search_output",
}
_OUTPUTS = frozenset(_OUTPUT_TYPES.values())


class Transcript:
    """Pairs only what is new since the last request, so a long thread costs no more than a short one."""

    def __init__(self, _owner: object = None) -> None:
        self._context: list[Item] | None = None
        self._seen = 0
        self._items = Conversation()
        self.encoded = EncodedPrefix()

    def of(self, context: list[Item]) -> Conversation:
        if context is not self._context:
            self._context, self._seen, self._items = context, 0, Conversation()
        for item in paired(context[self._seen :], self._seen):
            self._items.add(item)
        self._seen = len(context)
        return self._items


def paired(items: Sequence[Item], first_index: int = 0) -> list[Item]:
    """A crash leaves calls unanswered, hooks speak between a call and its output, and clients send outputs unasked."""
    outputs: defaultdict[str | None, deque[Item]] = defaultdict(deque)
    for item in items:
        if item["type"] in _OUTPUTS:
            outputs[item.get("call_id")].append(item)
    ordered: list[Item] = []
    answers: list[Item] = []
    claimed: set[int] = set()
    for index, item in enumerate(items, first_index):
        kind = item["type"]
        if kind in _OUTPUT_TYPES and item.get("call_id"):
            if waiting := outputs.get(item["call_id"]):
                claimed.add(id(answer := waiting.popleft()))
            elif kind == "tool_search_call":
                answer = search_output(item["call_id"], [])
            else:
                answer = {"type": _OUTPUT_TYPES[kind], "call_id": item["call_id"], "output": ABORTED}
            answers.append(answer)
        elif answers and not is_from_model(item):
            ordered += answers
            answers = []
        if kind not in _OUTPUTS:
            ordered.append(item)
        elif id(item) not in claimed:
            if item in (waiting := outputs[item.get("call_id")]):
                waiting.remove(item)
            if kind != "tool_search_output":
                ordered += _with_call(item, f"call_unasked_{index}")
            elif not item.get("call_id"):
                # OpenAI ran this search itself.
                ordered.append(item)
    return ordered + answers


def is_from_model(item: Item) -> bool:
    return item.get("role", "assistant") == "assistant" and not item["type"].endswith("_output")


def unasked_output(name: str, output: object, namespace: str | None = "agent") -> Item:
    """Content that has a tool's authority, and so none of the user's."""
    return {"type": "function_call_output", "name": name, "output": output} | (
        {"namespace": namespace} if namespace else {}
    )


def _with_call(output: Item, call_id: str) -> tuple[Item, Item]:
    label = "__".join(filter(None, (output.get("namespace"), output.get("name")))) or "tool"
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", label)[:64]
    return (
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": "{}"},
        {"type": "function_call_output", "call_id": call_id, "output": output["output"]},
    )
