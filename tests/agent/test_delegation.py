import asyncio
import base64
import json

import pytest

from appserver.testing import call, respond, shell, stall, text
from support.turns import PNG, ended, offered, prompt, said


class Family:
    """Scripts a parent and its children apart, since their requests interleave."""

    def __init__(self, server, model, thread):
        self.server, self.thread = server, thread
        self.parent, self.child, self.child_requests = [], [], []
        model.default = self._answer

    def _answer(self, request):
        if request.headers["thread-id"] == self.thread:
            self.request = request.json
            return self.parent.pop(0) if self.parent else respond(text("ok"))
        self.child_requests.append(request.json)
        return self.child.pop(0) if self.child else respond(text("child done"))

    async def use(self, tool, params=None, **arguments):
        self.parent.append(respond(used := call(tool, arguments, "multi_agent_v1")))
        self.turn = await self.server.turn(self.thread, **(params or {}))
        call_id = used[0]["item"]["call_id"]
        return next(item["output"] for item in self.request["input"] if "output" in item and call_id in item.values())

    async def spawn(self, **arguments):
        return json.loads(await self.use("spawn_agent", message="the task", **arguments))["agent_id"]


@pytest.fixture
async def family(server, model):
    return Family(server, model, await server.thread())


async def test_a_sub_agent_is_a_child_thread_that_reports_back(server, family):
    child = await family.spawn()
    assert [item["receiverThreadIds"] for item in family.turn["items"] if item.get("tool") == "spawnAgent"] == [[child]]
    waited = json.loads(await family.use("wait_agent", targets=[child]))
    assert waited == {"status": {child: {"completed": "child done"}}, "timed_out": False}
    assert "multi_agent_v1" not in offered(family.child_requests[0])
    await family.use("send_input", target=child, message="more please")
    await ended(server, child, 2)
    assert "more please" in prompt(family.child_requests[-1])
    read = (await server("thread/read", {"threadId": child}))["thread"]
    assert (read["parentThreadId"], read["source"]["subAgent"]["thread_spawn"]["depth"]) == (family.thread, 1)


async def test_a_result_that_nobody_waited_for_reaches_the_parent(server, family):
    await ended(server, await family.spawn())
    await server.turn(family.thread)
    assert prompt(family.request).count("child done") == 1


async def test_a_closed_agent_stops_and_can_be_reopened_with_its_memory(server, family):
    family.child.append(stall(text("busy")))
    child = await family.spawn()
    await server.event("item/agentMessage/delta", threadId=child)
    assert json.loads(await family.use("close_agent", target=child)) == {"previous_status": "running"}
    assert (await ended(server, child))[0]["status"] == "interrupted"
    await family.use("resume_agent", id=child)
    await family.use("send_input", target=child, message="again")
    await ended(server, child, 2)
    assert "the task" in prompt(family.child_requests[-1])


async def test_only_a_forked_agent_sees_the_conversation(server, family):
    await server.turn(family.thread, "shared secret")
    for fork in (False, True):
        await ended(server, await family.spawn(fork_context=fork))
    assert ["shared secret" in prompt(request) for request in family.child_requests] == [False, True]


async def test_a_role_gives_an_agent_its_instructions(rig, server, model):
    (rig.home / "agents").mkdir()
    role = 'name = "scout"\ndescription = "LOOKS AROUND"\ndeveloper_instructions = "ONLY LOOK"\nmodel = "small"'
    (rig.home / "agents" / "scout.toml").write_text(role)
    family = Family(server, model, await server.thread())
    await ended(server, await family.spawn(agent_type="scout"))
    assert "LOOKS AROUND" in str(family.request)
    assert ("ONLY LOOK" in prompt(family.child_requests[0]), family.child_requests[0]["model"]) == (True, "small")
    assert "unknown agent_type" in await family.use("spawn_agent", message="x", agent_type="nobody")


@pytest.mark.differs("a child follows its parent's present sandbox")
async def test_a_child_runs_under_its_parents_present_sandbox(rig, server, family):
    family.child += [respond(shell("touch allowed")), respond(text("ok")), respond(shell("touch refused"))]
    child = await family.spawn()
    await ended(server, child)
    await family.use("send_input", {"sandboxPolicy": {"type": "readOnly"}}, target=child, message="again")
    await ended(server, child, 2)
    assert [path.name for path in rig.cwd.iterdir()] == ["allowed"]


@pytest.mark.differs("a role can only narrow the sandbox")
@pytest.mark.parametrize(("parents", "roles"), [("workspace-write", "read-only"), ("read-only", "danger-full-access")])
async def test_a_role_narrows_the_sandbox_and_never_widens_it(rig, server, model, parents, roles):
    (rig.home / "role.toml").write_text(f'sandbox_mode = "{roles}"')
    config = {"agents.careful": {"description": "d", "config_file": "role.toml"}}
    family = Family(server, model, await server.thread(sandbox=parents, config=config))
    family.child.append(respond(shell("touch refused")))
    await ended(server, await family.spawn(agent_type="careful"))
    assert "Read-only file system" in prompt(family.child_requests[-1])


@pytest.mark.differs("a child ends with its parent")
async def test_a_working_agent_stops_when_its_parent_is_archived(server, family):
    family.child.append(stall(text("busy")))
    child = await family.spawn()
    await server("thread/archive", {"threadId": family.thread})
    assert (await ended(server, child))[0]["status"] == "interrupted"
    assert (await server("thread/loaded/list", {}))["data"] == []


@pytest.mark.differs("the wording of refusals is ours")
async def test_an_agent_reaches_no_other_thread_and_no_more_than_its_limit(server, model):
    stranger = await server.thread()
    family = Family(server, model, await server.thread(config={"agents.max_threads": 1}))
    assert "not a sub-agent" in await family.use("resume_agent", id=stranger)
    assert "no open agent" in await family.use("send_input", target=stranger, message="x")
    await family.spawn()
    assert "limit reached" in await family.use("spawn_agent", message="x")


@pytest.mark.differs("a steer ends a wait")
async def test_the_users_message_ends_a_wait(server, family):
    family.child.append(stall())
    child = await family.spawn()
    since = len(server.log)
    waiting = asyncio.create_task(family.use("wait_agent", targets=[child], timeout_ms=3_600_000))
    started = await server.wait(lambda m: m.get("params", {}).get("item", {}).get("tool") == "wait", since)
    params = {"threadId": family.thread, "expectedTurnId": started["params"]["turnId"], "input": said("stop")}
    await server("turn/steer", params)
    assert json.loads(await waiting)["status"] == {}


async def test_a_sub_agent_takes_items(rig, server, family):
    (rig.cwd / "dot.png").write_bytes(base64.b64decode(PNG.partition(",")[2]))
    words, mention = {"type": "text", "text": "look"}, {"type": "mention", "name": "mail", "path": "app://mail"}
    spawned = await family.use("spawn_agent", items=[words, {"type": "image", "image_url": PNG}, mention])
    await ended(server, child := json.loads(spawned)["agent_id"])
    assert [item["prompt"] for item in family.turn["items"] if "prompt" in item] == [
        "look\n[image]\n[mention:$mail](app://mail)"
    ]
    (given, *_) = (event["item"] for event in server.events("item/completed") if event["threadId"] == child)
    assert [part["type"] for part in given["content"]] == ["text", "image", "mention"]
    await family.use("send_input", target=child, items=[{"type": "local_image", "path": str(rig.cwd / "dot.png")}])
    await ended(server, child, 2)
    assert [prompt(request).count("data:image/png") for request in family.child_requests] == [1, 2]
    assert "not both" in await family.use("spawn_agent", message="look", items=[words])
    assert "one of: message or items" in await family.use("spawn_agent")
    assert "failed to parse" in await family.use("spawn_agent", items=[{"type": "smell"}])


@pytest.mark.differs("the sandbox confines what a model attaches")
async def test_items_cannot_carry_what_the_sandbox_hides_or_a_remote_image(rig, family):
    (rig.home / "auth.json").write_text("{}")
    hidden = {"type": "local_image", "path": str(rig.home / "auth.json")}
    assert "sandbox denies" in await family.use("spawn_agent", items=[hidden])
    remote = {"type": "image", "image_url": f"{rig.model.url}/dot.png"}
    assert "remote image URLs" in await family.use("spawn_agent", items=[remote])
    assert not family.child_requests
