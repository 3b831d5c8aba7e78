import orjson
import pytest

from appserver.protocol.errors import RpcError
from support.limits import Capped

HELLO = {"clientInfo": {"name": "my-ide", "version": "1"}}


async def answer_to(server, line):
    since = len(server.log)
    server.write(line + b"\n")
    return await server.wait(lambda message: "method" not in message, since)


async def test_initialize_comes_first_and_once(rig):
    server = await rig.spawn()
    with pytest.raises(RpcError, match="Not initialized") as refused:
        await server("thread/loaded/list", {})
    assert refused.value.code == -32600
    hello = await server("initialize", HELLO | {"obsolete": 1, "capabilities": None})
    assert hello["userAgent"].startswith("my-ide/0.173.0 (")
    assert hello["codexHome"] == str(rig.home)
    with pytest.raises(RpcError, match="Already initialized"):
        await server("initialize", HELLO)
    assert (await server("thread/loaded/list", {}))["data"] == []


async def test_unknown_methods_and_bad_params_are_named(server):
    with pytest.raises(RpcError, match="unknown variant `no/such`"):
        await server("no/such", {})
    with pytest.raises(RpcError, match="missing field `threadId`"):
        await server("thread/read", {})


@pytest.mark.differs("Codex names only missing fields")
async def test_a_wrong_value_is_named_by_its_path(server):
    with pytest.raises(RpcError, match=r"invalid `input\[0\].text`"):
        await server("turn/start", {"threadId": "t", "input": [{"type": "text", "text": 5}]})
    with pytest.raises(RpcError, match="invalid `path`: expected an absolute path"):
        await server("fs/readFile", {"path": "relative"})
    with pytest.raises(RpcError, match="NUL"):
        await server("fs/readFile", {"path": "/a\0b"})


async def test_experimental_methods_and_fields_need_the_capability(rig, server):
    assert await server("mock/experimentalMethod", {"value": "v"}) == {"echoed": "v"}
    stable = await rig.start(experimentalApi=False)
    with pytest.raises(RpcError, match="mock/experimentalMethod requires experimentalApi capability"):
        await stable("mock/experimentalMethod", {})
    with pytest.raises(RpcError, match=r"thread/start\.mockExperimentalField requires experimentalApi capability"):
        await stable.thread(mockExperimentalField="x")
    assert await stable.thread(mockExperimentalField=None)


async def test_a_client_can_opt_out_of_notifications(rig):
    server = await rig.start(optOutNotificationMethods=["item/agentMessage/delta", "no/such"])
    turn = await server.turn(await server.thread())
    assert turn["items"][-1]["text"] == "ok"
    assert server.events("item/agentMessage/delta") == []


@pytest.mark.differs("Codex answers none of these")
async def test_the_connection_outlives_bad_lines(server):
    deep = b'{"id":7,"method":"mock/experimentalMethod","params":{"x":%s}}'
    expected = {
        b"not json": (None, -32700),
        b'{"id":1,"method":"x","params":"\xff"}': (None, -32700),
        b"[" * 100_000: (None, -32700),
        b"5": (None, -32600),
        b"[]": (None, -32600),
        b'{"id":{},"method":"x"}': (None, -32600),
        b'{"id":"a","method":5}': ("a", -32600),
        deep % (b"[" * 200 + b"]" * 200): (7, -32600),
    }
    for line, (request, code) in expected.items():
        answer = await answer_to(server, line)
        assert (answer["id"], answer["error"]["code"]) == (request, code)
    server.write(b'\n  \r\n{"method":"unknown/notification"}\n{"id":99,"result":{}}\n')
    assert await answer_to(server, b'{"id":"x","method":"mock/experimentalMethod"}\r') == {
        "id": "x",
        "result": {"echoed": None},
    }


@pytest.mark.differs("our limit")
async def test_a_line_over_the_limit_is_refused_without_being_kept(server):
    since = len(server.log)
    with Capped(server).quickly():
        for _ in range(600):
            server.write(bytes(1 << 20))
            await server.process.stdin.drain()
        assert "256 MiB" in (await server.wait(lambda message: "error" in message, since))["error"]["message"]
    server.write(b"\n")
    assert (await server("server/diagnostics", {}))["process"]["residentMemoryBytes"] < 400 << 20


@pytest.mark.differs("Codex ignores a batch")
async def test_a_batch_gets_a_batch(server):
    requests = [{"id": n, "method": "mock/experimentalMethod", "params": {"value": str(n)}} for n in (11, 12)]
    answers = await answer_to(server, orjson.dumps([*requests, {"method": "initialized"}, 5]))
    assert {each["id"]: each.get("result") for each in answers} == {
        11: {"echoed": "11"},
        12: {"echoed": "12"},
        None: None,
    }


@pytest.mark.differs("Codex never sends the version")
async def test_the_version_is_stated_to_a_client_that_states_it(rig):
    server = await rig.spawn()
    await answer_to(server, orjson.dumps({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": HELLO}))
    await server.turn(await server.thread())
    assert {message.get("jsonrpc") for message in server.log} == {"2.0"}


async def test_diagnostics_count_what_the_server_holds(server):
    await server.thread()
    report = await server("server/diagnostics", {})
    gauges = {gauge["name"]: gauge["value"] for gauge in report["gauges"]}
    assert report["process"]["id"] == server.process.pid
    assert (gauges["core.threads.live"], gauges["app.requests.in_flight"]) == (1, 1)
    assert report["process"]["residentMemoryBytes"] > 1 << 20
