"""What the model is asked, from the turn's settings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.prompts import prompt
from appserver.protocol.errors import TurnFailure
from appserver.providers.conversation import Item, ModelRequest
from appserver.runtime.files import open_small

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


def model_request(turn: TurnRun, tools: Sequence[Item]) -> ModelRequest:
    settings = turn.settings
    return ModelRequest(
        model=settings.model,
        instructions=settings.base_instructions
        or configured_text(turn, "model_instructions_file")
        or turn.config.get("instructions")
        or _built_in_prompt(settings.personality or turn.config.get("personality")),
        input=turn.transcript.of(turn.context),
        tools=tools,
        effort=settings.effort,
        summary=settings.summary,
        service_tier=None if settings.service_tier == "default" else settings.service_tier,
        output_schema=turn.output_schema,
        cache_key=turn.thread.cache_key,
        client=turn.thread.origin.originator,
        metadata=_metadata(turn) if turn.metadata or turn.client_metadata else None,
        encoded=turn.transcript.encoded,
        cyber_program=turn.cyber_program,
    )


def _built_in_prompt(personality: str | None) -> str:
    return prompt("system") if personality == "none" else f"{prompt('system')}\n\n{prompt('personality')}"


def _metadata(turn: TurnRun) -> dict[str, str]:
    ids = {"session_id": turn.thread.origin.session_id, "thread_id": turn.thread.id, "turn_id": turn.id}
    return turn.client_metadata | turn.metadata | ids | {"root_turn_id": turn.root_id}


def configured_text(turn: TurnRun, key: str) -> str | None:
    """The text of the file that a setting names."""
    if not (path := turn.config.get(key)):
        return None
    path = os.path.join(turn.app.home, os.path.expanduser(path))
    try:
        with open(path, encoding="utf-8-sig", opener=open_small) as file:
            return file.read().strip()
    except (OSError, ValueError) as error:
        raise TurnFailure(f"cannot read `{key}`: {error}") from None
