import os
import signal
from pathlib import Path

import pytest

from appserver.testing import call, respond, shell
from support.commands import Sleeper, run, type_into, until

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de0000000c49444154789c63f8cfc0000003010100"
    "c9fe92ef0000000049454e44ae426082"
)


async def test_a_command_gives_its_output_and_exit_code(rig, server, model):
    (rig.cwd / "sub").mkdir()
    good, bad = await run(server, model, shell("pwd", workdir="sub"), shell("echo é >&2; exit 3"))
    assert (good["status"], good["aggregatedOutput"], good["cwd"]) == (
        "completed",
        f"{rig.cwd}/sub\n",
        f"{rig.cwd}/sub",
    )
    assert (bad["status"], bad["exitCode"], bad["command"]) == ("failed", 3, "/bin/bash -c 'echo é >&2; exit 3'")
    assert "Process exited with code 3" in model.tool_outputs()[1]
    assert model.tool_outputs()[1].endswith("Output:\né\n")


async def test_commands_are_described_for_clients(rig, server, model):
    scripts = ("sed -n 1,5p a.py", "ls", "rg needle src", "touch x")
    read, listing, search, other = (i["commandActions"][0] for i in await run(server, model, *map(shell, scripts)))
    assert (read["type"], read["name"], read["path"]) == ("read", "a.py", f"{rig.cwd}/a.py")
    assert (search["type"], search["query"], search["path"]) == ("search", "needle", "src")
    assert (listing["type"], other) == ("listFiles", {"type": "unknown", "command": "touch x"})


@pytest.mark.parametrize(
    "sandbox",
    [
        pytest.param("workspace-write", marks=pytest.mark.differs("Codex's sandbox dies of Ctrl-C")),
        "danger-full-access",
    ],
)
async def test_a_terminal_takes_input_and_survives_ctrl_c(server, model, sandbox):
    script = "trap 'echo caught' INT; echo ready >/dev/tty; until read x; do :; done; echo got $x"
    start = shell(script, tty=True, yield_time_ms=1000)
    typing = type_into(model, "\x03"), type_into(model, "hi\n", yield_time_ms=10_000)
    (item,) = await run(server, model, start, *typing, sandbox=sandbox)
    assert item["exitCode"] == 0
    assert [word in item["aggregatedOutput"] for word in ("ready", "caught", "got hi")] == [True] * 3
    assert "ready" not in model.tool_outputs()[2]
    assert [e["stdin"] for e in server.events("item/commandExecution/terminalInteraction")] == ["\x03", "hi\n"]
    assert "got hi" in "".join(event["delta"] for event in server.events("item/commandExecution/outputDelta"))


async def test_without_a_terminal_stdin_is_closed_and_waiting_gives_the_rest(server, model):
    start = shell("cat; sleep 1; echo late", yield_time_ms=250)
    await run(server, model, start, type_into(model, "x"), type_into(model, ""), type_into(model, ""))
    _, typed, waited, again = model.tool_outputs()
    assert "stdin is closed" in typed
    assert waited.endswith("late\n")
    assert "Unknown process id" in again


async def test_calls_of_one_response_run_together(server, model):
    model.will(
        respond(
            shell("touch a; until [ -e b ]; do sleep 0.02; done"), shell("until [ -e a ]; do sleep 0.02; done; touch b")
        )
    )
    await server.turn(await server.thread())
    assert ["exited with code 0" in output for output in model.tool_outputs()] == [True, True]


async def test_a_flood_keeps_its_start_and_end(server, model):
    (item,) = await run(server, model, shell("echo first; seq 500000; echo last", max_output_tokens=100))
    (output,) = model.tool_outputs()
    assert len(output) < 1000 and "first" in output and output.endswith("last\n")
    assert len(item["aggregatedOutput"]) < (1 << 20) + 100 and item["aggregatedOutput"].endswith("last\n")


@pytest.mark.differs("the messages are ours")
async def test_bad_arguments_are_explained(server, model):
    calls = [
        call("exec_command", {}),
        shell("true", tty="yes"),
        shell("true", shell="./mine"),
        shell("true", workdir="gone"),
    ]
    (item,) = await run(server, model, *calls)
    for output, cause in zip(model.tool_outputs(), ("`cmd`", "`tty`", "`shell`", "gone"), strict=True):
        assert cause in output
    assert item["status"] == "failed"


@pytest.mark.differs("Codex lets such a command run on")
@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
async def test_an_interrupt_ends_a_command_that_ignores_sigterm(server, model, sandbox):
    sleeper = Sleeper()
    model.will(respond(shell(f"trap '' TERM INT HUP; (setsid {sleeper} &); {sleeper}; :")))
    thread = await server.thread(sandbox=sandbox)
    turn = await server.begin(thread)
    await until(lambda: sleeper.count() == 2)
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await until(lambda: not sleeper.count(), seconds=2)
    assert (await server.event("turn/completed"))["turn"]["status"] == "interrupted"
    assert server.events("item/completed")[-1]["item"]["status"] == "failed"


@pytest.mark.differs("Codex leaves orphans outside its sandbox")
@pytest.mark.parametrize("sandbox", ["workspace-write", "danger-full-access"])
@pytest.mark.parametrize("ending", ["kill", "close"])
async def test_no_child_outlives_the_server(server, model, sandbox, ending):
    sleeper = Sleeper()
    model.will(respond(shell(f"(setsid {sleeper} &); env -i setsid {sleeper} & {sleeper}; :")))
    await server.begin(await server.thread(sandbox=sandbox))
    await until(lambda: sleeper.count() == 3)
    await getattr(server, ending)()
    await until(lambda: not sleeper.count())


async def test_view_image_shows_the_model_a_picture(rig, server, model):
    (rig.cwd / "dot.png").write_bytes(PNG)
    (item,) = await run(server, model, call("view_image", {"path": "dot.png"}), call("view_image", {"path": "no.png"}))
    shown, missing = model.tool_outputs()
    assert (item["type"], item["path"]) == ("imageView", f"{rig.cwd}/dot.png")
    assert shown[0]["image_url"].startswith("data:image/png;base64,")
    assert "No such file" in missing


async def test_input_is_the_null_device_so_that_searches_look_at_the_folder(server, model):
    (item,) = await run(server, model, shell("test -c /dev/stdin"))
    assert item["exitCode"] == 0


@pytest.mark.differs("the reaper is ours")
async def test_a_killed_reaper_is_replaced(server, model):
    sleeper, thread = Sleeper(), await server.thread(sandbox="danger-full-access")
    await run(server, model, shell("true"), thread=thread)
    pid = server.process.pid
    (reaper,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    os.kill(int(reaper), signal.SIGKILL)
    await until(lambda: not Path(f"/proc/{reaper}/cmdline").read_bytes())
    await run(server, model, shell(str(sleeper), yield_time_ms=250), thread=thread)
    await until(sleeper.count)
    await server.kill()
    await until(lambda: not sleeper.count())
