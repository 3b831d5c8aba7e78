import asyncio
import json
from pathlib import Path

import pytest

from appserver.extensions.hooks.hook import EVENTS
from appserver.testing import call, patch, respond, shell, stall, text
from support.hook_setup import answering, command, group, recorded, recorder, runs, specific, with_hooks
from support.mcp_setup import TINY, ends, stdio

ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "why"}


def said(model, role):
    items = [item for item in model.requests[-1]["input"] if item.get("role") == role]
    return [part["text"] for item in items for part in item["content"]]


async def test_every_event_of_a_session_in_order(rig, model):
    server = await with_hooks(rig, **{event: [group(recorder(rig))] for event in EVENTS})
    server.answer = lambda request: {"decision": "accept"}
    thread = await server.thread(approvalPolicy="on-request")
    model.will(respond(shell("echo hi", **ESCALATED)))
    turn = await server.turn(thread, "é")
    since = len(server.log)
    await server("thread/compact/start", {"threadId": thread})
    await server.event("turn/completed", since)
    since = len(server.log)
    model.will(stall(text("a")))
    last = await server.begin(thread)
    await server.event("item/agentMessage/delta", since)
    await server("turn/interrupt", {"threadId": thread, "turnId": last})
    await server.event("turn/completed", since)
    await server.close()

    given = [each for each in recorded(rig) if "ModelRequest" not in each["hook_event_name"]]
    assert " ".join(each["hook_event_name"] for each in given) == (
        "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse Stop "
        "PreCompact PostCompact SessionStart UserPromptSubmit Interrupt SessionEnd"
    )
    start, prompt, before, permission, after, stop, compact, _, restart = given[:9]
    assert (start["source"], restart["source"], compact["trigger"]) == ("startup", "compact", "manual")
    assert Path(prompt.pop("transcript_path")).is_file()
    assert prompt == {
        "session_id": thread,
        "turn_id": turn["id"],
        "cwd": str(rig.cwd),
        "hook_event_name": "UserPromptSubmit",
        "model": "scripted",
        "permission_mode": "default",
        "prompt": "é",
    }
    assert (before["tool_name"], before["tool_input"]) == ("Bash", {"command": "echo hi"})
    assert permission["tool_input"] == {"command": "echo hi", "description": "why"}
    assert (after["tool_response"], stop["last_assistant_message"]) == ("hi\n", "ok")
    asking, answered = [each for each in recorded(rig) if "ModelRequest" in each["hook_event_name"]][:2]
    assert (answered["request_id"], answered["token_usage"]["total_tokens"]) == (asking["request_id"], 15)
    assert server.events("hook/started")[0]["run"]["id"] == runs(server, "sessionStart")[0]["id"]


async def test_hooks_add_context_and_block_a_prompt(rig, model):
    guard = command("grep -q password && { echo 'no secrets' >&2; exit 2; }; echo 'from the prompt hook'")
    server = await with_hooks(
        rig,
        SessionStart=[
            group(specific("SessionStart", additionalContext="from the start hook"), matcher="startup"),
            group(command("echo resumed"), matcher="resume"),
        ],
        UserPromptSubmit=[group(guard)],
    )
    thread = await server.thread()
    await server.turn(thread, "my password")
    assert not model.requests
    assert runs(server, "userPromptSubmit")[0]["entries"] == [{"kind": "feedback", "text": "no secrets"}]
    await server.turn(thread, "hello")
    assert said(model, "developer")[-2:] == ["from the start hook", "from the prompt hook"]
    assert "my password" not in said(model, "user")

    await server.close()
    server = await rig.start()
    await server("thread/resume", {"threadId": thread})
    await server.turn(thread)
    assert "resumed" in said(model, "developer")


async def test_hooks_block_rewrite_and_answer_tool_calls(rig, model):
    rewrite = specific("PreToolUse", permissionDecision="allow", updatedInput={"command": "touch rewritten"})
    deny = specific("PreToolUse", permissionDecision="deny", permissionDecisionReason="not that one")
    choose = f'case "$(cat)" in *original*) {rewrite["command"]};; *forbidden*) {deny["command"]};; esac'
    server = await with_hooks(
        rig,
        PreToolUse=[group(command(choose), matcher="^Ba.h$"), group(command("exit 1"), matcher="Edit|Bas")],
        PostToolUse=[group(command("grep -q leak && { echo withheld >&2; exit 2; }; true"))],
    )
    model.will(*(respond(shell(script)) for script in ("touch original", "touch forbidden", "echo leak")))
    await server.turn(await server.thread())
    assert [path.name for path in rig.cwd.iterdir() if path.is_file()] == ["rewritten"]
    assert "not that one" in model.tool_outputs()[1]
    assert model.tool_outputs()[2] == "withheld"
    assert [run["status"] for run in runs(server, "preToolUse")] == ["completed", "blocked", "completed"]


async def test_a_command_that_outlives_its_call_is_reported_when_it_ends(rig, model):
    def finish(request):
        session = int(model.tool_outputs()[0].split("session ID ")[1].split()[0])
        return respond(call("write_stdin", {"session_id": session, "chars": "late\n", "yield_time_ms": 10_000}))

    server = await with_hooks(rig, PostToolUse=[group(recorder(rig))])
    model.will(respond(shell("read x; echo got $x", tty=True, yield_time_ms=250)), finish)
    await server.turn(await server.thread())
    [given] = recorded(rig)
    assert given["tool_input"] == {"command": "read x; echo got $x"}
    assert "got late" in given["tool_response"]


async def test_a_permission_hook_answers_for_the_user(rig, model):
    allow, deny = (specific("PermissionRequest", decision=d) for d in ({"behavior": "allow"}, {"behavior": "deny"}))
    server = await with_hooks(
        rig, PermissionRequest=[group(allow, command(f"grep -q denied && {deny['command']}; true"))]
    )
    model.will(
        respond(shell(f"touch {rig.root}/allowed", **ESCALATED)),
        respond(shell(f"touch {rig.root}/denied", **ESCALATED)),
        respond(patch(f"*** Add File: {rig.root}/patched\n+a")),
    )
    await server.turn(await server.thread(approvalPolicy="on-request"))
    assert [(rig.root / name).exists() for name in ("allowed", "denied", "patched")] == [True, False, True]
    assert "PermissionRequest hook denied approval" in model.tool_outputs()[1]


async def test_a_stop_hook_makes_the_turn_go_on(rig, model):
    again = answering(decision="block", reason="run <the> tests")["command"]
    server = await with_hooks(rig, Stop=[group(command(f"grep -q '\"stop_hook_active\":true' || {again}"))])
    turn = await server.turn(await server.thread())
    assert [item["type"] for item in turn["items"]] == ["userMessage", "agentMessage", "hookPrompt", "agentMessage"]
    assert said(model, "user")[-1].endswith(">run &lt;the&gt; tests</hook_prompt>")


async def test_a_hook_that_fails_or_hangs_is_reported_and_the_turn_goes_on(rig, model):
    hang = command(f"echo $$ > {rig.root}/pid; exec sleep 600", timeout=1)
    hooks = [hang, command("exit 7"), command("echo '{oops'"), command("yes word | head -n 9000")]
    server = await with_hooks(rig, UserPromptSubmit=[group(*hooks)])
    assert (await server.turn(await server.thread(), "x" * 200_000))["status"] == "completed"
    ordered = sorted(runs(server, "userPromptSubmit"), key=lambda run: run["displayOrder"])
    assert [run["status"] for run in ordered] == ["failed", "failed", "failed", "completed"]
    assert [run["entries"][0]["text"] for run in ordered[:2]] == ["hook timed out after 1s", "hook exited with code 7"]
    await ends(int((rig.root / "pid").read_text()))
    shown, _, path = said(model, "developer")[-1].partition("Full hook output saved to: ")
    assert len(shown) < 11_000
    assert Path(path).read_text().count("word") == 9000


async def test_an_async_hook_holds_nothing_up_and_its_context_comes_later(rig, model):
    context = {"hookEventName": "SessionStart", "additionalContext": "late"}
    answer = answering(systemMessage="done", hookSpecificOutput=context)
    wait = command(f"until test -e {rig.root}/go; do sleep 0.05; done; {answer['command']}", **{"async": True})
    server = await with_hooks(rig, SessionStart=[group(wait)])
    thread = await server.thread()
    await server.turn(thread)
    (rig.root / "go").touch()
    async with asyncio.timeout(20):
        while "late" not in said(model, "developer"):
            await server.turn(thread)
    await server.event("warning", message="done")


async def test_mcp_tools_as_hooks_and_under_hooks(rig, model):
    rig.configure(tables=stdio("s", TINY))
    echo = {"type": "mcp_tool", "server": "s", "tool": "say", "input": {"text": "the user said ${prompt}"}}
    server = await with_hooks(
        rig, UserPromptSubmit=[group(echo)], PostToolUse=[group(recorder(rig), matcher="mcp__.*")]
    )
    model.will(respond(call("say", {"text": "a"}, "mcp__s")))
    await server.turn(await server.thread(), "hello")
    assert "the user said hello" in said(model, "developer")
    [given] = recorded(rig)
    assert (given["tool_name"], given["tool_input"]) == ("mcp__s__say", {"text": "a"})
    assert given["tool_response"]["content"] == [{"type": "text", "text": "a"}]


@pytest.mark.differs("our own sub-agent tools")
async def test_a_sub_agent_has_its_own_start_and_stop(rig, model):
    server = await with_hooks(rig, **{event: [group(recorder(rig))] for event in ("SubagentStart", "SubagentStop")})
    model.will(respond(call("spawn_agent", {"message": "help"}, "multi_agent_v1")))
    await server.turn(thread := await server.thread())
    await server.wait(lambda _: runs(server, "subagentStop"))
    start, stop = recorded(rig)
    assert (start["session_id"], start["agent_type"], stop["agent_id"]) == (thread, "default", start["agent_id"])
    assert (stop["hook_event_name"], stop["last_assistant_message"]) == ("SubagentStop", "ok")


async def test_notify_and_what_a_hook_leaves_running(rig):
    rig.configure(f"""notify = ["sh", "-c", 'echo "$0" > draft; mv draft {rig.root}/go']""")
    linger = f"(until test -e {rig.root}/go; do sleep 0.05; done; mv {rig.root}/go done) >/dev/null 2>&1 &"
    server = await with_hooks(rig, SessionStart=[group(command(linger))])
    turn = await server.turn(await server.thread(), "hello")
    async with asyncio.timeout(20):
        while not (rig.cwd / "done").exists():
            await asyncio.sleep(0.02)
    told = json.loads((rig.cwd / "done").read_text())
    assert (told["turn-id"], told["input-messages"], told["last-assistant-message"]) == (turn["id"], ["hello"], "ok")
