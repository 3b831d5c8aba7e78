"""Retries, timeouts, headers and credentials."""

import json
import time
from email.utils import formatdate

import pytest

from appserver.protocol.errors import RpcError
from appserver.providers.conversation import ModelError
from appserver.providers.definitions import default_url
from appserver.testing import HttpReply, cut_off, fail, respond, stall, text
from support.chatgpt import ACCOUNT_ID, sign_in


def posts(model):
    return [request for request in model.received if request.method == "POST"]


async def one_turn(rig, **env):
    server = await rig.start(env=env)
    return await server.turn(await server.thread())


OUR_FORMS = pytest.mark.differs("we read these ways of naming a wait as well")


@pytest.mark.parametrize(
    "form", ["date", *(pytest.param(f, marks=OUR_FORMS) for f in ("seconds", "milliseconds", "message"))]
)
async def test_a_retry_waits_as_long_as_it_is_told(rig, model, form):
    times = []

    def limited(request):
        times.append(time.monotonic())
        return {
            "seconds": fail(429, retry_after="0.5"),
            "date": fail(429, retry_after=formatdate(time.time() + 1.6, usegmt=True)),
            "milliseconds": fail(429, retry_after_ms="500"),
            "message": fail(429, "Please try again in 0.5s."),
        }[form]

    rig.configure(retries=1)
    model.will(limited, lambda request: times.append(time.monotonic()) or respond(text("ok")))
    assert (await one_turn(rig))["status"] == "completed"
    assert times[1] - times[0] >= 0.5


@pytest.mark.differs("Codex multiplies the two kinds of retry")
@pytest.mark.capped
async def test_retries_end_and_hopeless_requests_get_none(rig, model):
    rig.configure(retries=2)
    server = await rig.start()
    thread = await server.thread()
    for reply, attempts in [
        (fail(500), 3),
        (fail(400), 1),
        (fail(429, code="insufficient_quota"), 1),
        (fail(429, retry_after="3600"), 1),
    ]:
        model.default, before = reply, len(model.requests)
        assert (await server.turn(thread))["status"] == "failed"
        assert len(model.requests) - before == attempts


async def test_a_silent_or_cut_stream_is_asked_for_again(rig, model):
    rig.configure(tables="stream_idle_timeout_ms = 500", retries=2)
    model.will(stall(), cut_off())
    server = await rig.start()
    turn = await server.turn(await server.thread())
    assert turn["items"][-1]["text"] == "ok" and len(model.requests) == 3
    assert all(event["willRetry"] for event in server.events("error"))


async def test_headers_query_and_key_come_from_the_configuration(rig, model):
    tables = """env_key = "KEY"
query_params = { api-version = "2025-04-01" }
http_headers = { X-Team = "blue" }
env_http_headers = { X-Trace = "TRACE", X-Unset = "UNSET" }"""
    rig.configure(tables=tables)
    await one_turn(rig, KEY="sk-own", TRACE="t1", OPENAI_API_KEY="sk-openai")
    (request,) = posts(model)
    assert request.query == {"api-version": "2025-04-01"} and "x-unset" not in request.headers
    assert {"authorization": "Bearer sk-own", "x-team": "blue", "x-trace": "t1"}.items() <= request.headers.items()
    error = (await one_turn(rig))["error"]
    assert error["message"].startswith("Missing environment variable: `KEY`")


@pytest.mark.differs("Codex speaks only the Responses API")
async def test_anthropic_takes_its_key_in_its_own_header_and_an_error_never_shows_it(rig, model):
    rig.configure(tables='env_key = "KEY"\nextra_body = { metadata = { user_id = "u" } }', wire_api="anthropic")
    model.will(fail(401, "the key sk-ant-secret is wrong"))
    turn = await one_turn(rig, KEY="sk-ant-secret")
    (request,) = posts(model)
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == ("sk-ant-secret", "2023-06-01")
    assert "authorization" not in request.headers and request.json["metadata"] == {"user_id": "u"}
    assert turn["error"]["message"].endswith("the key [key] is wrong")


async def test_openai_credentials_stay_away_from_other_providers(rig, model):
    chatgpt = sign_in(rig)
    await one_turn(rig, OPENAI_API_KEY="sk-openai", **chatgpt.env)
    (request,) = (each for each in posts(model) if each.path == "/v1/responses")
    assert not {"authorization", "chatgpt-account-id"} & request.headers.keys()


@pytest.mark.differs("our model requests follow chatgpt_base_url, which keeps this test on loopback")
async def test_a_chatgpt_sign_in_is_used_and_refreshed(rig):
    chatgpt = sign_in(rig)
    chatgpt.route("POST /codex/responses", respond(text("signed in")))
    chatgpt.access_tokens.clear()
    server = await rig.start(env=chatgpt.env)
    thread = await server.thread(modelProvider="openai")
    assert (await server.turn(thread))["items"][-1]["text"] == "signed in"
    refused, accepted = chatgpt.received("POST /codex/responses")
    assert accepted.headers["chatgpt-account-id"] == ACCOUNT_ID
    assert refused.headers["authorization"] != accepted.headers["authorization"]
    chatgpt.access_tokens.clear()
    chatgpt.refresh_tokens.clear()
    error = (await server.turn(thread))["error"]
    assert error["codexErrorInfo"] == "unauthorized" and "sign in" in error["message"]


async def test_a_command_supplies_the_token_and_runs_again_after_a_401(rig, model):
    script = f"echo . >> {rig.root}/runs; echo token-$(wc -l < {rig.root}/runs)"
    rig.configure(tables=f'auth = {{ command = "/bin/sh", args = ["-c", {json.dumps(script)}] }}')
    model.will(respond(text("a")), fail(401))
    server = await rig.start()
    thread = await server.thread()
    assert [(await server.turn(thread))["status"] for _ in range(2)] == ["completed"] * 2
    first, second, third = (request.headers["authorization"] for request in posts(model))
    assert first.startswith("Bearer token-") and first == second != third


async def test_rate_limit_headers_reach_the_client(server, model):
    limits = {"primary-used-percent": "12.5", "primary-window-minutes": "300", "primary-reset-at": "1900000000"}
    headers = {"content-type": "text/event-stream"} | {f"x-codex-{name}": value for name, value in limits.items()}
    model.will(HttpReply(respond(text("ok")).body, headers=headers))
    await server.turn(await server.thread())
    snapshot = (await server.event("account/rateLimits/updated"))["rateLimits"]
    assert snapshot["primary"] == {"usedPercent": 13, "windowDurationMins": 300, "resetsAt": 1900000000}
    assert snapshot["secondary"] is None


@pytest.mark.differs("the wording is ours")
async def test_a_web_page_in_place_of_the_api_names_the_setting(server, model):
    model.will(HttpReply(b"<html></html>", headers={"content-type": "text/html"}))
    assert "check `base_url`" in (await server.turn(await server.thread()))["error"]["message"]


@pytest.mark.differs("Codex speaks the Responses API to Ollama")
async def test_the_built_in_ollama_provider_and_a_wrong_wire_api(rig, model):
    rig.configure(wire_api="grpc")
    server = await rig.start(env={"CODEX_OSS_BASE_URL": f"{model.url}/v1"})
    assert (await server.turn(await server.thread(modelProvider="ollama")))["status"] == "completed"
    assert posts(model)[0].path == "/v1/chat/completions"
    with pytest.raises(RpcError, match="wire_api must be one of responses, chat, anthropic"):
        await server.thread()


@pytest.mark.differs("Codex speaks only the Responses API")
async def test_a_chat_provider_needs_an_address(rig):
    rig.configure(tables='[model_providers.lost]\nwire_api = "chat"')
    server = await rig.start()
    assert "needs a `base_url`" in (await server.turn(await server.thread(modelProvider="lost")))["error"]["message"]


@pytest.mark.differs("Codex refuses a table with a built-in name")
async def test_a_table_that_tunes_a_built_in_provider_keeps_its_address(rig, model):
    rig.configure(tables="[model_providers.ollama]\nrequest_max_retries = 0\nhttp_headers = { x-tuned = 'yes' }")
    server = await rig.start(env={"CODEX_OSS_BASE_URL": f"{model.url}/v1"})
    assert (await server.turn(await server.thread(modelProvider="ollama")))["status"] == "completed"
    assert (posts(model)[-1].path, posts(model)[-1].headers["x-tuned"]) == ("/v1/chat/completions", "yes")


@pytest.mark.parametrize("table", [{"baseURL": "http://127.0.0.1:9"}, {"base_url": ""}, {"wire_api": "chat"}])
def test_a_table_for_another_server_never_defaults_to_the_vendor(table):
    with pytest.raises(ModelError, match="provider `mine` needs a `base_url`"):
        default_url("mine", table | {"env_key": "MY_KEY"})
    assert default_url("mine", {"env_key": "MY_KEY"}) == "https://api.openai.com/v1"


@pytest.mark.differs("Codex passes the provider's words on")
async def test_no_key_that_a_provider_quotes_is_shown_or_stored(rig, model):
    rig.configure(tables='env_http_headers = { x-goog-api-key = "KEY" }\nquery_params = { key = "secret-in-query" }')
    server = await rig.start(env={"KEY": "secret-in-header"})
    thread, quoted = await server.thread(), "bad secret-in-header or secret-in-query"
    for reply in (fail(400, quoted), cut_off([{"type": "error", "message": quoted}])):
        model.will(reply)
        assert (await server.turn(thread))["error"]["message"].endswith("bad [key] or [key]")
    await server.close()
    (rollout,) = rig.home.glob("sessions/**/*.jsonl")
    assert "secret-in" not in rollout.read_text()
