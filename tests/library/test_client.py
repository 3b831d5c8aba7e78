import asyncio
import subprocess
import sys

import pytest

from appserver import Client, RpcError
from appserver.testing import call, respond, shell, stall, text
from support.mcp_setup import TINY, stdio

pytestmark = pytest.mark.differs("the library is ours")


@pytest.fixture(params=["spawn", "tcp", "unix", "in_process"])
async def open_client(request, rig):
    if request.param in ("tcp", "unix"):
        url = (await rig.listen(url="unix://" if request.param == "unix" else "ws://127.0.0.1:0")).url
        return lambda **options: Client.connect(url, **options)
    return getattr(Client, request.param)


async def finish(client, thread):
    return [message async for message in client.turn(thread, "go")]


def deltas(messages):
    return [message.params["delta"] for message in messages if message.method == "item/agentMessage/delta"]


async def test_a_turn_with_approvals_on_every_link(rig, model, open_client):
    async def approve(request):
        return "yes" in request.params["command"]

    model.will(respond(shell("touch yes")), respond(shell("touch no")), respond(text("All", " done")))
    async with open_client(on_approval=approve) as client:
        thread = await client.start_thread(cwd=str(rig.cwd), sandbox="workspace-write", approvalPolicy="untrusted")
        messages = await finish(client, thread)
        with pytest.raises(RpcError, match="thread not found"):
            await finish(client, "01900000-0000-7000-8000-000000000000")
    assert deltas(messages) == ["All", " done"]
    assert (messages[-1].method, messages[-1].params["turn"]["status"]) == ("turn/completed", "completed")
    assert [path.name for path in rig.cwd.iterdir()] == ["yes"]
    with pytest.raises(ConnectionError):
        await client.request("thread/loaded/list", {})


@pytest.mark.parametrize("options", [{}, {"on_approval": lambda request: 1 / 0}, {"on_approval": lambda request: None}])
async def test_only_a_clear_yes_approves(rig, model, options):
    model.will(respond(shell("touch made")))
    async with Client.in_process(**options) as client:
        thread = await client.start_thread(cwd=str(rig.cwd), sandbox="workspace-write", approvalPolicy="untrusted")
        await finish(client, thread)
    assert len(model.tool_outputs()) == 1
    assert not (rig.cwd / "made").exists()


@pytest.mark.parametrize("decision", [False, True, "acceptForSession"])
async def test_one_callback_decides_on_mcp_tools_and_permissions(rig, model, decision):
    rig.configure(tables="[features]\nrequest_permissions_tool = true\n" + stdio("s", TINY))
    touch, wanted = call("risky_touch", {}, "mcp__s"), {"file_system": {"write": [str(rig.user)]}}
    model.will(respond(touch), respond(call("risky_touch", {}, "mcp__s")))
    model.will(respond(call("request_permissions", {"permissions": wanted})), respond(shell("touch ../user/made")))
    asked = []
    async with Client.in_process(on_approval=lambda request: asked.append(request) or decision) as client:
        thread = await client.start_thread(cwd=str(rig.cwd), sandbox="workspace-write", approvalPolicy="on-request")
        await finish(client, thread)
    assert len(asked) == (2 if decision == "acceptForSession" else 3)
    assert [(rig.cwd / "touched").exists(), (rig.user / "made").exists()] == [bool(decision)] * 2


async def test_other_requests_go_to_their_own_callback(rig, model):
    def run_tool(request):
        return {"success": True, "contentItems": [{"type": "inputText", "text": f"ran {request.params['tool']}"}]}

    model.will(respond(call("mine", {})))
    tool = {"type": "function", "name": "mine", "description": "", "inputSchema": {"type": "object"}}
    async with Client.in_process(on_request=run_tool) as client:
        await finish(client, await client.start_thread(dynamicTools=[tool]))
    assert "ran mine" in str(model.tool_outputs())


async def test_turns_at_once_keep_apart_and_a_slow_reader_can_still_make_requests(rig, model):
    model.default = lambda request: respond(text(*[request.json["input"][-1]["content"][0]["text"]] * 30_000))

    async def say(client, word):
        said = []
        async for message in client.turn(await client.start_thread(), word):
            said += deltas([message])
            if len(said) % 10_000 == 1:
                await client.request("thread/loaded/list", {})
        return said

    async with Client.in_process() as client:
        with client.notifications("thread/started") as started:
            assert await asyncio.gather(say(client, "a"), say(client, "b")) == [["a"] * 30_000, ["b"] * 30_000]
            assert (await anext(started)).method == "thread/started"


async def test_a_turn_raises_when_the_server_dies(rig, model):
    model.will(stall(text("so far")[:2]))
    async with Client.spawn() as client:
        with pytest.raises(ConnectionError):
            async for message in client.turn(await client.start_thread(), "go"):
                if deltas([message]):
                    await client.link.kill()


def test_importing_the_package_loads_nothing():
    probe = "import sys; before = set(sys.modules); import appserver; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "appserver\n"


async def test_a_loop_over_events_may_be_left_and_begun_again(rig, open_client):
    async with asyncio.timeout(30), open_client() as client:
        await finish(client, thread := await client.start_thread(cwd=rig.cwd))
        seen = [{"sequence": 0, "type": None}]
        while seen[-1]["type"] != "turn/completed":
            async for each in client.events(thread, after=seen[-1]["sequence"]):
                assert each["event"]["sequence"] > seen[-1]["sequence"]
                seen.append(each["event"])
                break
        assert [event["type"] for event in seen].count("item/completed") == 2


async def test_events_raise_when_the_server_ends_the_stream(rig, open_client):
    async with open_client() as client, asyncio.timeout(30):
        await finish(client, thread := await client.start_thread(cwd=rig.cwd))
        next(rig.home.rglob("rollout-*")).unlink()
        with pytest.raises(RpcError, match=r"the event stream has ended: .*No such file"):
            await anext(client.events(thread, after=0))
