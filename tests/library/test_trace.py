import re
import sys

import pytest

from appserver.rpc.trace.secrets import Redactor
from appserver.testing import respond, text
from support.programs import run

pytestmark = pytest.mark.differs("--trace is ours")
SECRET = "hunter2-hunter2"


async def test_a_trace_holds_the_wire_without_secrets_and_reads_as_a_timeline(rig, model):
    trace = rig.root / "trace.jsonl"
    server = await rig.start("--trace", str(trace), env={"MY_API_KEY": SECRET})
    model.will(respond(text("the key is ", SECRET[:7], SECRET[7:])))
    await server.turn(await server.thread(), f"plain words, {SECRET}")
    server.write(f"not json {SECRET}\n".encode())
    await server.close()
    recorded = trace.read_text()
    assert "hunter2" not in recorded
    assert "plain words, [redacted]" in recorded
    assert (recorded.count('"from":"server"'), trace.stat().st_mode & 0o777) == (len(server.log), 0o600)

    trace.write_text(recorded + '{"version":1,"conn')
    code, out, _ = await run(rig, *rig.command, "trace", trace)
    assert code == 0
    assert re.search(r"--> initialize #1 .*\n.*<-- result #1 after \d+\.\d ms", out)
    assert re.search(r"item/agentMessage/delta after \S+ ms \(x3\)", out)
    assert re.search(r"turn/completed: completed after \S+ ms", out)
    assert re.search(r"\nturn/start +1 ", out)


async def test_a_trace_that_others_could_read_is_made_private_and_kept(rig):
    (trace := rig.root / "trace.jsonl").write_text("earlier\n")
    trace.chmod(0o666)
    await (await rig.start("--trace", str(trace))).close()
    assert (trace.stat().st_mode & 0o777, trace.read_text()[:9]) == (0o600, "earlier\n{")


async def test_a_file_that_is_no_trace_is_refused(rig):
    (rig.cwd / "notes").write_text("hello\n")
    assert await run(rig, *rig.command, "trace", "notes") == (1, "", "Error: line 1 is not part of a trace\n")


@pytest.mark.parametrize(
    "message",
    [
        {"type": "apiKey", "apiKey": SECRET},
        {"accessToken": SECRET},
        {"keyPath": "model_providers.x.experimental_bearer_token", "value": SECRET},
        {"keyPath": "mcp_servers.x.env.ANYTHING", "value": SECRET},
        {"config": {"mcp_servers.x.http_headers": {"X-Thing": SECRET}}},
        {"answers": {"q": {"answers": [SECRET]}}},
        {"action": "accept", "content": {"pin": SECRET}},
        {"arguments": [{"name": "password", "value": SECRET}]},
        {"dataBase64": SECRET},
        {"command": ["curl", "-H", f"Authorization: Bearer {SECRET}"]},
        {"command": ["login", "--password", SECRET]},
        {"command": f"login --token {SECRET}"},
        {"url": f"https://me:{SECRET}@example.com"},
        {"authUrl": f"https://example.com/?a=b&state={SECRET}"},
        {"aggregatedOutput": f"HOME=/\nDB_PASSWORD={SECRET}\n"},
        {"text": f'{{"refresh_token": "{SECRET}"}}'},
        {"text": f"use sk-proj-{SECRET}"},
        {"text": f"-----BEGIN PRIVATE KEY-----\nProc-Type: 4\n{SECRET}\n-----END PRIVATE KEY-----"},
    ],
)
def test_secrets_are_removed(message):
    assert "hunter2" not in str(Redactor({})(message))


def test_a_number_typed_into_a_form_is_removed():
    assert Redactor({})({"action": "accept", "content": {"pin": 4711}})["content"] == {"pin": "[redacted]"}


def test_ordinary_fields_stay():
    message = {"tokenUsage": {"totalTokens": 15}, "env_key": "MY_KEY", "type": "apiKey", "text": "a token of thanks"}
    assert Redactor({"PWD": "/a/long/path"})(message | {"cwd": "/a/long/path"}) == message | {"cwd": "/a/long/path"}


async def test_a_very_long_text_is_cut_in_the_trace_and_the_log_without_half_a_secret(rig):
    trace = rig.root / "trace.jsonl"
    server = await rig.start("--trace", str(trace), env={"MY_API_KEY": SECRET})
    await server("mock/experimentalMethod", {"value": f"{' ' * 99_990}{SECRET}{' word' * 1_000_000}"})
    await server.close()
    assert (trace.read_text().count(" [redacted][5000005 more characters]"), trace.stat().st_size < 300_000) == (
        2,
        True,
    )

    program = "from appserver.runtime import log; log.error('a', cause=' ' * 15_990 + 'sk-' + 'Z' * 9_000_000)"
    errors = (await run(rig, sys.executable, "-c", program))[2]
    assert ("[redacted][8999993 more characters]" in errors, "ZZ" in errors) == (True, False)
