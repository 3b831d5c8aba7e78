import asyncio
from typing import Literal

import pytest
from typing_extensions import TypedDict

from appserver import Client, Context, RpcError, Server, ToolError
from appserver.agent.turn import TurnRun
from appserver.scopes.keys import THREAD
from appserver.testing import call, respond

pytestmark = pytest.mark.differs("the library is ours")


class StepParams(TypedDict):
    threadId: str
    name: str


class StepResponse(TypedDict):
    pass


async def test_an_added_method_keeps_to_its_scope(rig):
    server, steps, go_on = Server(), [], asyncio.Event()

    @server.method("step", scope=THREAD)
    async def step(ctx: Context, params: StepParams) -> StepResponse:
        if params["name"] == "slow":
            await go_on.wait()
        steps.append(params["name"])
        go_on.set()
        return {}

    async with Client.in_process(server) as client:
        calls = [("a", "slow"), ("a", "behind"), ("b", "beside")]
        await asyncio.gather(*(client.request("step", {"threadId": key, "name": name}) for key, name in calls))
    assert steps == ["beside", "slow", "behind"]
    async with Client.in_process() as plain:
        with pytest.raises(RpcError, match="unknown variant"):
            await plain.request("step", {})
    for taken in ("step", "thread/start"):
        with pytest.raises(ValueError, match="already"):
            server.method(taken)(step)

    def loose(ctx: Context, params: dict) -> dict: ...

    with pytest.raises(TypeError, match="TypedDicts"):
        server.method("loose")(loose)


async def test_an_added_tool_is_described_checked_and_shown(rig, model):
    server = Server()

    @server.tool
    async def measure(turn: TurnRun, size: int, unit: Literal["m", "ft"] = "m") -> dict:
        """Measure something."""
        if size < 0:
            raise ToolError("too small")
        return {"per": 10 // size, "unit": unit, "cwd": turn.settings.cwd}

    model.will(respond(*(call("measure", {"size": size}) for size in (5, "big", -1, 0))))
    async with Client.in_process(server) as client:
        messages = [each async for each in client.turn(await client.start_thread(cwd=str(rig.cwd)), "go")]
    (spec,) = (tool for tool in model.requests[0]["tools"] if tool.get("name") == "measure")
    assert (spec["description"], spec["parameters"]["required"]) == ("Measure something.", ["size"])
    assert list(spec["parameters"]["properties"]) == ["size", "unit"]
    good, invalid, refused, broken = model.tool_outputs()
    assert good == f'{{"per":2,"unit":"m","cwd":"{rig.cwd}"}}'
    assert invalid.startswith("invalid arguments: size:")
    assert (refused, broken) == ("too small", "measure failed with ZeroDivisionError")
    items = [each.params["item"] for each in messages if each.method == "item/completed"]
    assert [item["status"] for item in items if item["type"] == "dynamicToolCall"] == ["completed", *["failed"] * 3]
