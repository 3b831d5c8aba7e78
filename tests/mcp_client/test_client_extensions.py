import json

import pytest

from support.mcp_setup import TINY, stdio, use

ASKED = "mcpServer/elicitation/request"
PICKER = {"type": "object", "properties": {"template": {"type": "openai/imagePicker", "items": []}}}
UI = {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html"]}}


async def relay(rig, capabilities, method, params, required=True, **settings):
    """The extensions that the server was told of, the response to its request, and what the client was asked."""
    rig.configure(tables=stdio("s", TINY, "relaying", extra=f"required = {json.dumps(required)}"))
    server = await rig.start(**capabilities)
    server.answer = lambda request: {"action": "accept", "content": {"template": "a"}}
    thread = await server.thread(**{"approvalPolicy": "on-request"} | settings)
    told, response = json.loads(await use(server, thread, "pid", method=method, params={"message": "Which?"} | params))
    extensions = {name: each for name, each in told.get("extensions", {}).items() if not name.startswith("codex/")}
    return extensions, response, server.events(ASKED)


@pytest.mark.parametrize("required", [True, False])
async def test_the_older_flag_lets_a_server_send_an_openai_form(rig, required):
    capabilities = {"mcpServerOpenaiFormElicitation": True, "extensions": UI | {"example/unknown": {}}}
    told, response, [asked] = await relay(rig, capabilities, "openai/form", {"requestedSchema": PICKER}, required)
    assert told == UI | {"openai/form": {}}
    assert (asked["mode"], asked["requestedSchema"]) == ("openai/form", PICKER)
    assert response["result"] == {"action": "accept", "content": {"template": "a"}}


async def test_the_elicitation_extension_carries_forms_only(rig):
    capabilities = {"extensions": {"openai/elicitation": {"form": {}, "userVerification": {}}}}
    form = {"mode": "form", "requestedSchema": PICKER}
    told, response, [asked] = await relay(rig, capabilities, "openai/elicitation/create", form)
    assert told == {"openai/elicitation": {"form": {}}}
    assert (asked["mode"], asked["requestedSchema"], response["result"]["action"]) == ("openaiForm", PICKER, "accept")


async def test_a_client_is_not_sent_a_form_that_it_did_not_declare(rig):
    told, response, asked = await relay(rig, {}, "openai/form", {"requestedSchema": PICKER})
    assert (told, response["error"]["code"], asked) == ({}, -32601, [])


@pytest.mark.parametrize(("extensions", "action"), [({}, "decline"), ({"openai/standard-form-input": {}}, "accept")])
async def test_a_client_may_take_plain_forms_with_full_access(rig, extensions, action):
    form = {"requestedSchema": {"type": "object", "properties": {"template": {"type": "string"}}}}
    settings = {"approvalPolicy": "never", "sandbox": "danger-full-access", "threadSource": "user"}
    told, response, _ = await relay(rig, {"extensions": extensions}, "elicitation/create", form, **settings)
    assert (told, response["result"]["action"]) == ({}, action)
