import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.agent.transcript import paired
from appserver.protocol.errors import RpcError
from appserver.testing import respond, text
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
