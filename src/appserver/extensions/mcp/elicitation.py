"""Passes a server's question to the user."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.judging import ELICITATION
from appserver.agent.tools.workspace import may_ask
from appserver.extensions.mcp.spec import Json

if TYPE_CHECKING:
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

# Clients refuse a form that has any other keyword.
_COMMON = ("type", "title", "description", "default")
_KEYWORDS = {
    "string": ("minLength", "maxLength", "format"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("items", "minItems", "maxItems"),
}


def has_free_rein(settings: Settings) -> bool:
    """The user has turned off both approvals and the sandbox."""
    return settings.approval_policy == "never" and settings.sandbox["type"] in ("dangerFullAccess", "externalSandbox")


def _field(schema: Json) -> Json:
    choices = [key for key in ("enum", "enumNames", "oneOf") if key in schema]
    keywords = (*_COMMON, *(choices or _KEYWORDS.get(str(schema.get("type")), ())))
    return {key: schema[key] for key in keywords if key in schema}


async def elicit(thread: LiveThread | None, server: str, params: Json) -> Json:
    """Takes and gives MCP's own shapes."""
    question = {"serverName": server, "environmentId": None, "_meta": params.get("_meta"), "message": params["message"]}
    if params.get("mode") == "url":
        question |= {"mode": "url", "url": params["url"], "elicitationId": params.get("elicitationId", "")}
    else:
        schema = params["requestedSchema"]
        fields = {name: _field(each) for name, each in schema.get("properties", {}).items()}
        if thread and not fields and has_free_rein(thread.settings):
            return {"action": "accept", "content": {}}
        form = {"type": "object", "properties": fields, "required": schema.get("required")}
        question |= {"mode": "form", "requestedSchema": form}
    if not thread or not may_ask(thread, "mcp_elicitations"):
        return {"action": "decline"}
    answer = await thread.ask(ELICITATION, {"turnId": thread.active_turn_id, **question}, "waitingOnApproval")
    return {key: value for key, value in (answer or {"action": "decline"}).items() if value is not None}
