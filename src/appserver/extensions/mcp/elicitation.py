"""Passes a server's question to the user."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from appserver.agent.judging import ELICITATION
from appserver.agent.tools.workspace import may_ask
from appserver.extensions.mcp.spec import Json

if TYPE_CHECKING:
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

# An extension, the request that it adds, and that request's mode. The client alone understands its schema.
_OPAQUE_FORMS = (
    ("openai/form", "openai/form", "openai/form"),
    ("openai/elicitation", "openai/elicitation/create", "openaiForm"),
)
# Clients refuse a form that has any other keyword.
_COMMON = ("type", "title", "description", "default")
_KEYWORDS = {
    "string": ("minLength", "maxLength", "format"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("items", "minItems", "maxItems"),
}


def _declared(clients: Iterable[Peer]) -> Json:
    declared: Json = {}
    for client in clients:
        capabilities: Any = (client.handshake and client.handshake["capabilities"]) or {}
        if capabilities.get("mcpServerOpenaiFormElicitation"):
            declared.setdefault("openai/form", {})
        declared |= capabilities.get("extensions") or {}
    return {name: settings for name, settings in declared.items() if isinstance(settings, dict)}


def client_extensions(clients: Iterable[Peer]) -> Json:
    """What servers are told that these clients can do: only what we can carry between them."""
    declared = _declared(clients)
    passed: Json = {name: declared[name] for name in ("io.modelcontextprotocol/ui", "openai/form") if name in declared}
    if isinstance(form := declared.get("openai/elicitation", {}).get("form"), dict):
        passed["openai/elicitation"] = {"form": form}
    return passed


def form_modes(extensions: Json) -> dict[str, str]:
    """The mode in which clients get each request that these extensions allow a server."""
    return {method: mode for name, method, mode in _OPAQUE_FORMS if name in extensions}


def has_free_rein(settings: Settings) -> bool:
    """The user has turned off both approvals and the sandbox."""
    return settings.approval_policy == "never" and settings.sandbox["type"] in ("dangerFullAccess", "externalSandbox")


def _field(schema: Json) -> Json:
    choices = [key for key in ("enum", "enumNames", "oneOf") if key in schema]
    keywords = (*_COMMON, *(choices or _KEYWORDS.get(str(schema.get("type")), ())))
    return {key: schema[key] for key in keywords if key in schema}


def _takes_input(thread: LiveThread, question: Json) -> bool:
    """A client can ask to be shown plain forms though approvals are off, since they ask for input and not for leave."""
    is_plain = question["mode"] == "form" and "codex_approval_kind" not in (question["_meta"] or {})
    is_wanted = "openai/standard-form-input" in _declared(thread.subscribers) and not thread.origin.parent_id
    return is_plain and is_wanted and has_free_rein(thread.settings)


async def elicit(thread: LiveThread | None, server: str, params: Json) -> Json:
    """Takes and gives MCP's own shapes."""
    question = {"serverName": server, "environmentId": None, "_meta": params.get("_meta"), "message": params["message"]}
    if params.get("mode") == "url":
        question |= {"mode": "url", "url": params["url"], "elicitationId": params.get("elicitationId", "")}
    elif params.get("mode", "form") != "form":
        if not thread or params["mode"] not in form_modes(client_extensions(thread.subscribers)).values():
            return {"action": "decline"}
        question |= {"mode": params["mode"], "requestedSchema": params["requestedSchema"]}
    else:
        schema = params["requestedSchema"]
        fields = {name: _field(each) for name, each in schema.get("properties", {}).items()}
        if thread and not fields and has_free_rein(thread.settings):
            return {"action": "accept", "content": {}}
        form = {"type": "object", "properties": fields, "required": schema.get("required")}
        question |= {"mode": "form", "requestedSchema": form}
    if not thread or not (may_ask(thread, "mcp_elicitations") or _takes_input(thread, question)):
        return {"action": "decline"}
    answer = await thread.ask(ELICITATION, {"turnId": thread.active_turn_id, **question}, "waitingOnApproval")
    return {key: value for key, value in (answer or {"action": "decline"}).items() if value is not None}
