"""Asks a model whether one action may go ahead."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.goals import authority
from appserver.agent.prompts import prompt
from appserver.protocol.errors import TurnFailure
from appserver.providers.complete import complete
from appserver.providers.conversation import ModelRequest, message, text_of
from appserver.providers.provider import Provider
from appserver.runtime.text import abridge
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.auto_review import ThreadGuardianAssessment
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

DEFAULT_TIMEOUT_SECONDS = 90
MAX_ACTION_BYTES = 200_000
# In characters: for one entry and for all. Tool output has its own budget, so it cannot crowd out the user's words.
_ROOM = {"people": (8_000, 48_000), "agent": (3_000, 40_000)}
_PEOPLE = ("user", "developer")
# Summaries, goals, skills and memories arrive in a person's role, inside a tag, but no person said them. So does
# AGENTS.md, which comes with a cloned repository, and which the agent can write.
_GENERATED = re.compile(
    r"<(?!(?:developer|managed)_instructions>)[\w-]+[ >]|Another language model started|# AGENTS\.md "
)

_CHOICES = {
    "risk_level": ["low", "medium", "high", "critical"],
    "user_authorization": ["unknown", "low", "medium", "high"],
    "outcome": ["allow", "deny"],
}
_FIELDS = {
    name: {"type": "string"} | ({"enum": _CHOICES[name]} if name in _CHOICES else {})
    for name in ("risk_level", "user_authorization", "rationale", "outcome")
}
_SCHEMA = {"type": "object", "properties": _FIELDS, "required": [*_FIELDS], "additionalProperties": False}


async def assess(thread: LiveThread, settings: Settings, action: dict[str, Any]) -> ThreadGuardianAssessment:
    """Raises TimeoutError, or TurnFailure for anything but a clear verdict."""
    if len(orjson.dumps(action)) > MAX_ACTION_BYTES:
        raise TurnFailure(f"the action is larger than the {MAX_ACTION_BYTES} bytes that can be reviewed whole")
    config = thread.config()
    policy = config.requirements.get("guardian_policy_config") or config.get("auto_review", "policy")
    model = config.get("auto_review", "model", default=settings.model)
    case = {
        "environment": {"cwd": settings.cwd, "workspace_roots": settings.workspace_roots, "sandbox": settings.sandbox},
        "conversation": _evidence(thread),
        "action": action,
    }
    request = ModelRequest(
        model=model,
        instructions=prompt("auto_review") + (f"\n\nThis policy applies as well:\n\n{policy}" if policy else ""),
        input=[message("user", orjson.dumps(case).decode())],
        output_schema=_SCHEMA,
        cache_key=f"review:{thread.id}",
        client=thread.origin.originator,
    )
    async with asyncio.timeout(config.get("auto_review", "timeout_sec", default=DEFAULT_TIMEOUT_SECONDS)):
        text, _ = await complete(Provider(thread.app, config, settings.provider, model), request)
    return _read_verdict(text)


def _read_verdict(text: str) -> ThreadGuardianAssessment:
    try:
        given = orjson.loads(text.strip().removeprefix("```json").removeprefix("```").removesuffix("```"))
        allowed = given["outcome"] == "allow"
    except (ValueError, TypeError, KeyError):
        raise TurnFailure("the reviewer's answer is not a verdict") from None
    defaults = {"risk_level": "low" if allowed else "high", "user_authorization": "unknown"}
    verdict: Any = defaults | {name: value for name, value in given.items() if value is not None}
    if any(verdict.get(name) not in choices for name, choices in _CHOICES.items()):
        raise TurnFailure("the reviewer's verdict is not one of those offered")
    if allowed and verdict["risk_level"] == "critical":
        raise TurnFailure("the reviewer allowed an action that it rated critical")
    return {
        "outcome": verdict["outcome"],
        "riskLevel": verdict["risk_level"],
        "userAuthorization": verdict["user_authorization"],
        "rationale": str(verdict.get("rationale") or "The reviewer gave no reason."),
    }


def _entries(thread: LiveThread) -> Iterator[tuple[str, str]]:
    """A sub-agent's orders come from another agent, so the user's own words are taken from further up."""
    parent_id = thread.origin.parent_id
    if parent := parent_id and thread.app.get(Threads).loaded.get(parent_id):
        yield from (entry for entry in _entries(parent) if entry[0] in _PEOPLE)
    for item in thread.history.context:
        if role := item.get("role"):
            text = text_of(item)
            is_generated = authority.is_generated(_GENERATED, text)
            yield "context" if (role == "user" and parent_id) or is_generated else role, text
        elif item["type"].endswith("call_output"):
            output = item["output"]
            yield "tool output", output if isinstance(output, str) else text_of({"content": output})
        elif "call_id" in item and not item["type"].startswith("tool_search"):
            yield "tool call", f"{item.get('name')} {item.get('arguments') or item.get('input')}"


def _evidence(thread: LiveThread) -> list[dict[str, str]]:
    """The newest entries that fit."""
    left = {group: total for group, (_, total) in _ROOM.items()}
    kept = []
    for source, text in reversed(list(_entries(thread))):
        group = "people" if source in _PEOPLE else "agent"
        if left[group] > 0:
            kept.append({"from": source, "text": abridge(text, _ROOM[group][0])})
            left[group] -= len(kept[-1]["text"]) + 30
    return kept[::-1]
