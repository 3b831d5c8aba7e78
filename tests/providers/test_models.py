"""model/list and modelProvider/*."""

import asyncio
import json
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import HttpReply
from support.chatgpt import sign_in

OWN_MODELS = pytest.mark.differs("Codex lists OpenAI's models for every provider")
GATEWAY = {"type": "customGateway", "name": "My Gate", "baseUrl": "http://127.0.0.1:9/v1"}


async def listed(server, **params):
    return [model["id"] for model in (await server("model/list", params))["data"]]


async def until_listed(server, name, **params):
    async with asyncio.timeout(20):
        while name not in (names := await listed(server, **params)):
            await asyncio.sleep(0.01)
    return names


async def test_openai_models_come_in_pages(server):
    whole = (await server("model/list", {"modelProvider": "openai"}))["data"]
    assert [model["id"] for model in whole if model["isDefault"]] == ["gpt-6.2-sol"]
    first = await server("model/list", {"modelProvider": "openai", "limit": 4})
    rest = await server("model/list", {"modelProvider": "openai", "cursor": first["nextCursor"]})
    assert first["data"] + rest["data"] == whole and rest["nextCursor"] is None
    assert len(await listed(server, modelProvider="openai", includeHidden=True)) > len(whole)
    with pytest.raises(RpcError, match="invalid cursor: x"):
        await listed(server, cursor="x")
    with pytest.raises(RpcError) as raised:
        await listed(server, modelProvider="nope")
    assert raised.value.data == {"type": "modelProviderNotConfigured", "modelProvider": "nope"}


@OWN_MODELS
async def test_a_provider_s_own_models_are_listed_without_waiting_and_remembered(rig, model):
    awake = asyncio.Event()

    async def slow(request):
        await awake.wait()
        return HttpReply.of_json({"data": [{"id": "big", "max_model_len": 10_000}, {"id": "scripted"}]})

    model.routes["GET /v1/models"] = slow
    server = await rig.start()
    assert await listed(server) == ["scripted"]
    awake.set()
    assert await until_listed(server, "big") == ["scripted", "big"]
    await server.turn(await server.thread(model="big"))
    assert server.events("thread/tokenUsage/updated")[-1]["tokenUsage"]["modelContextWindow"] == 9500
    await server.close()
    awake.clear()
    assert await listed(await rig.start()) == ["scripted", "big"]


@OWN_MODELS
@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"data": [1]}', b'{"data": null}'])
async def test_a_list_that_makes_no_sense_leaves_the_configured_model(server, model, body):
    model.routes["GET /v1/models"] = HttpReply(body)
    assert await listed(server) == ["scripted"]


@OWN_MODELS
async def test_a_chatgpt_plan_and_a_catalog_file_give_their_own_lists(rig):
    catalog = {"models": [{"slug": "plan-model", "visibility": "list"}, {"slug": "secret", "visibility": "hide"}]}
    chatgpt = sign_in(rig)
    chatgpt.route("GET /codex/models", catalog)
    server = await rig.start(env=chatgpt.env)
    assert await until_listed(server, "plan-model", modelProvider="openai") == ["plan-model"]
    (rig.home / "models.json").write_text(json.dumps(catalog, indent=1), encoding="utf-8-sig", newline="\r\n")
    rig.configure('model_catalog_json = "models.json"')
    assert await listed(server, includeHidden=True) == ["plan-model", "secret"]


async def test_a_gateway_is_added_changed_chosen_and_used(rig, model):
    server = await rig.start(env={"GATE_KEY": "sk-gate"})

    async def write(**settings):
        return (await server("modelProvider/config/write", {"settings": settings}))["provider"]

    assert [(await write(**GATEWAY))["id"] for _ in range(2)] == ["my-gate", "my-gate-2"]
    changed = await write(type="customGateway", providerId="my-gate", baseUrl=f"{model.url}/v1", envKey="GATE_KEY")
    assert changed["settings"]["auth"] == {"mode": "environmentVariable", "envKey": "GATE_KEY"}
    assert (await server("modelProvider/default/set", {"providerId": "my-gate"}))["status"] == "ok"
    providers = await server("modelProvider/list", {})
    assert [each["id"] for each in providers["data"]] == ["my-gate", "my-gate-2", "openai", "scripted"]
    assert (providers["data"][0], providers["defaultProviderId"], providers["canChangeDefault"]) == (
        changed,
        "my-gate",
        True,
    )
    await server.turn(await server.thread())
    assert model.received[-1].headers["authorization"] == "Bearer sk-gate"
    cleared = await write(type="customGateway", providerId="my-gate", envKey=None)
    assert cleared["settings"]["auth"] == {"mode": "none"}
    bedrock = await write(type="bedrock", providerId="amazon-bedrock", region="us-east-1")
    assert bedrock["settings"] == {"type": "bedrock", "profile": None, "region": "us-east-1"}
    stored = tomllib.loads((rig.home / "config.toml").read_text())
    assert stored["model_providers"]["amazon-bedrock"] == {"aws": {"region": "us-east-1"}}


async def test_bad_provider_settings_change_nothing(rig, server):
    before = (rig.home / "config.toml").read_text()
    for change, message in [
        ({"name": " "}, "Enter a provider name"),
        ({"name": "OpenAI"}, "reserved"),
        ({"baseUrl": "ftp://127.0.0.1"}, "Enter an HTTP"),
        ({"baseUrl": "http://user:secret@127.0.0.1"}, "without credentials"),
        ({"envKey": "a b"}, "Invalid API key environment variable"),
        ({"providerId": "openai"}, "built-in provider ID"),
        ({"providerId": "nope"}, "Unknown provider ID"),
    ]:
        with pytest.raises(RpcError, match=message):
            await server("modelProvider/config/write", {"settings": GATEWAY | change})
    with pytest.raises(RpcError, match="`nope` is not configured"):
        await server("modelProvider/default/set", {"providerId": "nope"})
    assert (rig.home / "config.toml").read_text() == before


async def test_a_flag_fixes_the_default_provider(rig):
    server = await rig.start("-c", 'model_provider="scripted"')
    assert not (await server("modelProvider/list", {}))["canChangeDefault"]
    assert (await server("modelProvider/default/set", {"providerId": "ollama"}))["status"] == "okOverridden"


@pytest.mark.differs("images are not generated here")
async def test_capabilities_follow_the_api(rig, server):
    assert await server("modelProvider/capabilities/read", {}) == {"imageGeneration": False, "webSearch": True}
    rig.configure(wire_api="chat")
    assert await server("modelProvider/capabilities/read", {}) == {"imageGeneration": False, "webSearch": False}


@pytest.mark.differs("Codex wants many more fields in a catalog")
async def test_a_model_that_the_catalog_file_lacks_falls_back_only_on_request(rig, server):
    async def model_of(**params):
        return (await server("thread/start", params))["model"]

    assert await model_of(model="gone", allowProviderModelFallback=True) == "gone"
    (rig.home / "models.json").write_text(json.dumps({"models": [{"slug": "first"}, {"slug": "second"}]}))
    rig.configure('model_catalog_json = "models.json"')
    assert await model_of(model="gone") == "gone"
    assert await model_of(model="gone", allowProviderModelFallback=True) == "first"
    assert await model_of(model="second", allowProviderModelFallback=True) == "second"
