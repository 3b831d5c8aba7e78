"""The model's calls to the tools of apps."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from appserver.agent.judging import ELICITATION
from appserver.agent.tools.workspace import may_ask
from appserver.config.tables import lookup
from appserver.extensions.apps.files import files_to_upload, takes_files, with_files_uploaded
from appserver.extensions.apps.hosted import Catalog
from appserver.extensions.apps.resources import Origins
from appserver.extensions.apps.tool import OWN_META, AppTool, install_url
from appserver.extensions.documents import Json, string, table, trimmed
from appserver.extensions.mcp.approval import Approvals, Terms
from appserver.extensions.mcp.calls import item_fields, progress_of, shown
from appserver.extensions.mcp.spec import APPS_SERVER, McpError

if TYPE_CHECKING:
    from appserver.agent.tool import ToolCall, ToolOutput
    from appserver.agent.turn import TurnRun
    from appserver.extensions.mcp.server import Server

_AUTH_FAILURE = "connector_auth_failure"


async def call_app_tool(server: Server, tool: AppTool, turn: TurnRun, call: ToolCall) -> ToolOutput:
    arguments, fields = call.arguments(), item_fields(server.spec, tool.listed)
    link_id = trimmed(arguments.get("link_id")) if tool.takes_link else tool.link_id
    fields["appContext"] = {
        "connectorId": tool.app_id,
        "linkId": link_id,
        "resourceUri": fields.get("mcpAppResourceUri"),
        "appName": tool.app_name,
        "actionName": (string(tool.own_meta.get("resource_uri")) or "").rstrip("/").rpartition("/")[2] or None,
    }

    async def work() -> Json:
        if tool.takes_link and not link_id:
            raise McpError("This app tool requires a non-empty string link_id argument")
        terms = _terms(turn, server, tool, link_id, arguments)
        await turn.thread.get(Approvals).check(turn, terms, tool.listed, arguments)
        own = tool.own_meta | {"call_id": call.id, "root_turn_id": turn.root_id}
        meta = {"threadId": turn.thread.id, "callId": call.id, OWN_META: own}
        sent = await with_files_uploaded(turn, tool.listed, arguments)
        result = await server.call_tool(tool.name, sent, meta, progress_of(turn, call))
        if result.get("isError"):
            return await _offer_sign_in(turn, call, server, tool, result)
        turn.thread.get(Origins).note(call.id, fields)
        return result

    return await shown(turn, call, fields, work)


def _terms(turn: TurnRun, server: Server, tool: AppTool, link_id: str | None, arguments: Json) -> Terms:
    about = {
        "source": "connector",
        "connector_id": tool.app_id,
        "connector_name": tool.app_name,
        "connector_description": tool.app_description,
        "link_id": link_id,
    }
    return Terms(
        server=APPS_SERVER,
        label=tool.app_name or "this app",
        mode=tool.approval_mode(turn.config, link_id),
        identity=(server.spec.revision, tool.app_id, link_id),
        table=("apps", tool.app_id),
        about=about,
        reviewer=tool.reviewer(turn.config, link_id, turn.settings.model),
        uploads=files_to_upload(turn, tool.listed, arguments),
        takes_files=takes_files(tool.listed),
    )


async def _offer_sign_in(turn: TurnRun, call: ToolCall, server: Server, tool: AppTool, result: Json) -> Json:
    """When the app has refused the user's account, asks them to connect it again. The URL is never the result's."""
    failure = table(lookup(result, ("_meta", OWN_META, _AUTH_FAILURE)))
    is_refused = failure.get("is_auth_failure") is True and failure.get("connector_id") in (None, tool.app_id)
    if not (is_refused and turn.config.feature("auth_elicitation") and may_ask(turn, "mcp_elicitations")):
        return result
    name = tool.app_name or tool.app_id
    url = install_url(name, tool.app_id)
    failure = failure | {"connector_id": tool.app_id, "connector_name": name, "install_url": url}
    question = {
        "serverName": APPS_SERVER,
        "environmentId": None,
        "mode": "url",
        "_meta": {OWN_META: {_AUTH_FAILURE: failure}},
        "message": f"{name} needs you to sign in to it on ChatGPT.",
        "url": url,
        "elicitationId": f"codex_apps_auth_{call.id}",
    }
    answer = await turn.ask(ELICITATION, question, "waitingOnApproval")
    if not answer or answer["action"] != "accept":
        return result
    with contextlib.suppress(McpError):
        await turn.app.get(Catalog).refresh(server.spec)
    return result | {"content": [{"type": "text", "text": f"The user has now signed in to {name}. Retry the call."}]}
