"""What those that answer for the user share: the call that seeks approval, and the shapes of yes and no."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from appserver.agent.tool import running_call

FILE_CHANGE = "item/fileChange/requestApproval"
PERMISSIONS = "item/permissions/requestApproval"
ELICITATION = "mcpServer/elicitation/request"


def allow(method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Never for longer than the turn."""
    if method == PERMISSIONS:
        return {"permissions": params["permissions"], "scope": "turn"}
    return {"action": "accept"} if method == ELICITATION else {"decision": "accept"}


def refuse(method: str, reason: str) -> dict[str, Any]:
    """The model reads `reason` as the call's output."""
    running_call.get().refusal = reason
    if method == PERMISSIONS:
        return {"permissions": {}, "scope": "turn"}
    return {"action": "decline"} if method == ELICITATION else {"decision": "decline"}
