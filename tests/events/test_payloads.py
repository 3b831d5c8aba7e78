from typing import get_args, get_type_hints

from pydantic import TypeAdapter

from appserver.protocol.event_entities import CanonicalItem, CanonicalPayload
from appserver.protocol.items import ThreadItem
from appserver.threads.events.payloads import approval_payload, item_payload
from appserver.threads.records import ApprovalAnswered, ApprovalAsked

CALL = {"tool": "t", "arguments": {"a": 1, "b": "x"}, "status": "completed"}
COLLAB = {"status": "completed", "senderThreadId": "s", "receiverThreadIds": ["r"], "agentsStates": {}}
CHANGES = [{"path": path, "kind": {"type": "add"}, "diff": f"in {path}"} for path in ("/a", "/b")]
ITEMS = [
    ({"type": "userMessage", "content": [{"type": "text", "text": "hi"}, {"type": "image", "url": "u"}]}, "hi"),
    ({"type": "agentMessage", "text": "hi"}, "hi"),
    ({"type": "plan", "text": "steps"}, "steps"),
    ({"type": "reasoning", "summary": ["hm"]}, ["hm"]),
    ({"type": "dynamicToolCall", **CALL}, [{"name": "a", "value": "1"}, {"name": "b", "value": "x"}]),
    ({"type": "webSearch", "query": "q"}, [{"name": "query", "value": "q"}]),
    (
        {"type": "mcpToolCall", "server": "s", **CALL, "result": {"content": [{"type": "text", "text": "out"}]}},
        {"text": "out", "structuredContent": None, "error": None, "durationMs": None},
    ),
    ({"type": "collabAgentToolCall", "tool": "spawnAgent", **COLLAB}, "spawn"),
    ({"type": "commandExecution", "command": "ls", "cwd": "/", "status": "failed", "commandActions": []}, "ls"),
    ({"type": "fileChange", "status": "completed", "changes": CHANGES}, "/a\nin /a\n/b\nin /b"),
    ({"type": "imageView", "path": "/a b.png"}, "file:///a%20b.png"),
    ({"type": "subAgentActivity", "kind": "started", "agentThreadId": "c", "agentPath": "/root/c"}, "c"),
    ({"type": "contextCompaction"}, "contextCompaction"),
    ({"type": "enteredReviewMode", "review": "r"}, "enteredReviewMode"),
]


def test_every_kind_of_canonical_item_has_a_source():
    kinds, items, payloads = {"approval"}, TypeAdapter(ThreadItem), TypeAdapter(CanonicalPayload)
    for item, expected in ITEMS:
        payload = item_payload(items.validate_python(item | {"id": "i"}))
        assert expected in payloads.validate_python(payload, strict=True, extra="forbid").values()
        kinds.add(payload["type"])
    assert kinds == set(get_args(get_type_hints(CanonicalItem)["kind"]))


def test_every_form_of_answer_is_a_decision():
    asked = ApprovalAsked("turn", "id", "item/commandExecution/requestApproval", {"command": "ls"}, 1)
    network = {"applyNetworkPolicyAmendment": {"network_policy_amendment": {"action": "deny", "host": "h"}}}
    for answer, decision in [
        (None, "abort"),
        ({"decision": "acceptForSession"}, "approvedForSession"),
        ({"decision": {"acceptWithExecpolicyAmendment": {}}}, "approvedForSession"),
        ({"decision": network}, "denied"),
        ({"permissions": {}, "scope": "turn"}, "denied"),
        ({"permissions": {"network": {"enabled": True}}, "scope": "turn"}, "approved"),
        ({"action": "cancel"}, "abort"),
    ]:
        assert approval_payload(asked, ApprovalAnswered("turn", "id", answer, 2))["decision"] == decision
