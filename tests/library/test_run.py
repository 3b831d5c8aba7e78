import asyncio
import os
import pty
import signal

import pytest

from appserver.testing import fail, respond, shell, stall, text
from support.programs import run

pytestmark = pytest.mark.differs("`run` is ours")
ASKING = "run", "-s", "workspace-write", "-a", "untrusted", "go"


async def test_the_answer_goes_to_stdout_and_the_thread_can_go_on(rig, model):
    model.will(respond(shell("echo from the shell")), respond(text("Two ", "\x1b[2Jwords")))
    code, out, error = await run(rig, *rig.command, "run", "-", stdin="héllo".encode())
    assert (code, out) == (0, "Two \\x1b[2Jwords\n")
    assert "\nfrom the shell\n" in error
    assert (await run(rig, *rig.command, "run", "--resume", error.split()[1], "again")).stdout == "ok\n"
    assert "héllo" in str(model.requests[-1]["input"])


async def test_what_the_terminal_cannot_encode_is_escaped(rig, model):
    model.will(respond(text("voilà")))
    assert (await run(rig, *rig.command, "run", "go", env={"PYTHONIOENCODING": "ascii"})).stdout == "voil\\xe0\n"


async def test_a_failed_turn_fails_the_command(rig, model):
    model.will(fail(400, "no such model"))
    code, out, error = await run(rig, *rig.command, "run", "go")
    assert (code, out, "no such model" in error) == (1, "", True)


async def test_without_a_terminal_nothing_is_approved(rig, model):
    model.will(respond(shell("touch made")))
    assert "no terminal" in (await run(rig, *rig.command, *ASKING, stdin=b"y\n")).stderr
    assert not (rig.cwd / "made").exists()


async def test_approvals_at_a_terminal_and_an_interrupt(rig, model):
    model.will(respond(shell("touch one")), respond(shell("touch two")), stall(text("so far")[:2]))
    keyboard, terminal = pty.openpty()
    process = await asyncio.create_subprocess_exec(
        *rig.command, *ASKING, stdin=terminal, stdout=-1, stderr=-1, cwd=rig.cwd, env=rig.env
    )
    async with asyncio.timeout(60):
        for answer in (b"y\n", b"\n"):
            await process.stderr.readuntil(b"[y/N] ")
            os.write(keyboard, answer)
        await process.stdout.readuntil(b"so far")
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 130
    os.close(keyboard)
    os.close(terminal)
    assert [path.name for path in rig.cwd.iterdir()] == ["one"]
