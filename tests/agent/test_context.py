import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.agent.transcript import paired
from appserver.protocol.errors import RpcError
from appserver.testing import fail, respond, text
from support.turns import PNG, ended, prompt, said


async def test_instruction_files_come_from_the_root_down(rig, server, model):
    inner = rig.cwd / "inner"
    for folder in (inner, rig.cwd / ".git"):
        folder.mkdir()
    (rig.root / "AGENTS.md").write_text("OUTSIDE")
    (rig.home / "AGENTS.md").write_text("MINE")
    (rig.cwd / "AGENTS.md").write_bytes("\ufeffROOT café\r\n".encode())
    (inner / "AGENTS.md").write_text("HIDDEN")
    (inner / "AGENTS.override.md").write_text("INNER")
    await server.turn(await server.thread(cwd=str(inner), developerInstructions="FROM THE CLIENT"))
    sent = prompt(model.requests[0])
    assert sent.index("FROM THE CLIENT") < sent.index("MINE") < sent.index("ROOT café") < sent.index("INNER")
    assert "OUTSIDE" not in sent
    assert "HIDDEN" not in sent


async def test_a_projects_file_is_left_out_when_distrusted_or_without_a_budget(rig, server, model):
    (rig.home / "AGENTS.md").write_text("MINE")
    (rig.cwd / "AGENTS.md").write_text("THEIRS")
    for config in ({"projects": {str(rig.cwd): {"trust_level": "untrusted"}}}, {"project_doc_max_bytes": 0}):
        await server.turn(await server.thread(config=config))
    assert [("MINE" in prompt(each), "THEIRS" in prompt(each)) for each in model.requests] == [(True, False)] * 2


@pytest.mark.differs("the user is told what the model was not given")
@pytest.mark.parametrize(
    ("data", "warning"),
    [(b"x" * 40_000 + b"UNSEEN", "first 32768 bytes"), ("UNSEEN".encode("utf-16"), "not UTF-8")],
    ids=["long", "utf-16"],
)
async def test_an_instruction_file_that_cannot_be_given_whole_is_reported_once(rig, server, model, data, warning):
    (rig.cwd / "AGENTS.md").write_bytes(data)
    thread = await server.thread()
    for _ in range(2):
        await server.turn(thread)
    assert [warning in event["message"] for event in server.events("warning")] == [True]
    assert "UNSEEN" not in prompt(model.requests[-1])


@pytest.mark.differs("links are held to the sandbox's limits on reading")
async def test_an_instruction_file_cannot_link_to_what_the_sandbox_hides(rig, model):
    (secret := rig.user / "secret").write_text("UNSEEN")
    (rig.cwd / "AGENTS.md").symlink_to(secret)
    rig.configure('default_permissions = "p"', f'[permissions.p.filesystem]\n"/" = "read"\n"{secret}" = "none"')
    server = await rig.start()
    await server.turn(await server.thread(sandbox=None))
    assert "UNSEEN" not in prompt(model.requests[0])


@pytest.mark.differs("the turn goes on without the picture")
@pytest.mark.parametrize("refusal", [(400, "bad image"), (413, "too large")])
async def test_a_picture_that_the_provider_refuses_is_left_out(server, model, refusal):
    model.default = lambda request: fail(*refusal) if b"input_image" in request.body else respond(text("ok"))
    thread = await server.thread()
    await server("turn/start", {"threadId": thread, "input": [*said("see"), {"type": "image", "url": PNG}]})
    assert (await ended(server, thread))[0]["status"] == "completed"
    assert refusal[1] in (await server.event("warning"))["message"]
    assert model.requests[-1]["input"][-1]["content"][0]["text"] == "see"


async def test_the_notify_program_hears_of_a_completed_turn(rig, server):
    heard = rig.cwd / "heard"
    await server("fs/watch", {"watchId": "w", "path": str(heard)})
    thread = await server.thread(
        config={"notify": ["sh", "-c", 'printf %s "$1" > "$0.new"; mv "$0.new" "$0"', str(heard)]}
    )
    turn = await server.turn(thread, "it's $done")
    await server.event("fs/changed")
    report = json.loads(heard.read_text())
    assert (report["turn-id"], report["input-messages"], report["last-assistant-message"]) == (
        turn["id"],
        ["it's $done"],
        "ok",
    )


async def test_a_new_folder_is_appended_and_the_prefix_stays(rig, server, model):
    thread = await server.thread()
    await server.turn(thread)
    await server.turn(thread, cwd=str(rig.user))
    first, second = model.requests
    assert second["input"][: len(first["input"])] == first["input"]
    assert f"<cwd>{rig.user}</cwd>" in prompt(second)


async def test_the_system_prompt_can_be_replaced(rig, model):
    (rig.home / "prompt.md").write_text("FROM A FILE")
    rig.configure('model_instructions_file = "prompt.md"')
    server = await rig.start()
    await server.turn(await server.thread())
    await server.turn(await server.thread(baseInstructions="FROM THE CLIENT"))
    assert ["FROM A FILE" in str(request) for request in model.requests] == [True, False]
    assert "FROM THE CLIENT" in str(model.requests[1])


async def test_images_reach_the_model_and_an_unreadable_one_is_named(rig, server, model):
    (rig.cwd / "shot.png").write_bytes(base64.b64decode(PNG.partition(",")[2]))
    thread = await server.thread()
    inputs = [{"type": "image", "url": PNG}, *({"type": "localImage", "path": p} for p in ("shot.png", "gone.png"))]
    await server("turn/start", {"threadId": thread, "input": inputs})
    await ended(server, thread)
    parts = model.requests[0]["input"][-1]["content"]
    assert [part["type"] for part in parts].count("input_image") == 2
    assert "gone.png" in parts[-1]["text"]


async def test_bad_input_is_refused(server):
    thread = await server.thread()
    output = {"name": "n", "output": "x"}
    for params, error in [
        ({"input": [{"type": "image", "url": "https://example.com/a.png"}]}, "remote image URLs are not supported"),
        ({"input": said("x" * (2**20 + 1))}, "exceeds the maximum length"),
        ({"input": said("x"), "toolOutput": output}, "cannot be combined"),
        ({"input": [], "toolOutput": output | {"name": ""}}, "must not be empty"),
    ]:
        with pytest.raises(RpcError, match=error):
            await server("turn/start", {"threadId": thread, **params})


async def test_outside_content_has_a_tools_authority(server, model):
    thread = await server.thread()
    await server("turn/start", {"threadId": thread, "input": [], "toolOutput": {"name": "mail", "output": "hello"}})
    await ended(server, thread)
    assert server.events("item/completed")[0]["item"]["type"] == "functionCallOutput"
    assert model.tool_outputs() == ["hello"]


async def test_a_clients_context_is_sent_when_it_changes(server, model):
    thread = await server.thread()
    for page in ("one", "one", "two"):
        context = {"page": {"kind": "untrusted", "value": page}, "editor": {"kind": "application", "value": "vim"}}
        await server.turn(thread, additionalContext=context)
    assert model.tool_outputs() == ["one", "two"]
    assert prompt(model.requests[-1]).count("<editor>vim</editor>") == 1


async def test_an_output_schema_binds_one_turn(server, model):
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    thread = await server.thread()
    await server.turn(thread, outputSchema=schema)
    await server.turn(thread)
    formats = [request.get("text", {}).get("format", {}).get("schema") for request in model.requests]
    assert formats == [schema, None]
    usage = server.events("thread/tokenUsage/updated")[-1]["tokenUsage"]
    assert (usage["total"]["totalTokens"], usage["last"]["totalTokens"]) == (30, 15)


async def test_raw_events_go_only_to_threads_that_ask(server, model):
    model.default = lambda _: respond(text("raw"))
    await server.turn(await server.thread())
    await server.turn(thread := await server.thread(experimentalRawEvents=True))
    raw = server.events("rawResponseItem/completed")
    assert {event["threadId"] for event in raw} == {thread}
    assert raw[-1]["item"]["content"][0]["text"] == "raw"
    assert [event["usage"]["totalTokens"] for event in server.events("rawResponse/completed")] == [15]


ITEMS = st.one_of(
    st.builds(dict, type=st.just("function_call"), call_id=st.sampled_from("ab")),
    st.builds(dict, type=st.just("function_call_output"), call_id=st.sampled_from(["a", "b", None]), output=st.uuids()),
    st.builds(dict, type=st.just("message"), role=st.sampled_from(["user", "assistant"])),
)


@given(st.lists(ITEMS, max_size=12))
def test_any_context_is_sent_with_its_calls_answered_and_nothing_lost(items):
    ordered, open_calls = paired(items), []
    for item in ordered:
        if item["type"] == "function_call":
            open_calls.append(item["call_id"])
        elif item["type"] == "function_call_output":
            assert item["call_id"] == open_calls.pop(0)
        elif item["role"] == "user":
            assert not open_calls
    assert not open_calls
    outputs = [item["output"] for item in ordered if "output" in item]
    assert all(outputs.count(item["output"]) == 1 for item in items if "output" in item)
