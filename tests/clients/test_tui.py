"""Codex's own terminal interface, with `--remote`, under tmux."""

import asyncio
import shlex

import pytest

from appserver.testing import respond, stall, text
from support.clients import ESCALATED, play
from support.reference import CODEX


class Terminal:
    def __init__(self, rig, env):
        self._rig, self._env = rig, env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}

    async def tmux(self, *arguments):
        command = "tmux", "-S", self._rig.root / "tmux", "-f", "/dev/null", *arguments
        process = await asyncio.create_subprocess_exec(*command, env=self._env, cwd=self._rig.cwd, stdout=-1)
        return (await process.communicate())[0].decode()

    async def open(self, *arguments):
        """The shell outlives the program, so that what a crash printed stays on the screen."""
        await self.tmux("new-session", "-d", "-x", "160", "-y", "80", f"{shlex.join([CODEX, *arguments])}; cat")

    async def shows(self, words):
        # A terminal has no event to wait for.
        for _ in range(300):
            if words in (screen := await self.tmux("capture-pane", "-p")):
                return
            await asyncio.sleep(0.1)
        raise AssertionError(f"{words!r} is not on the screen:\n{screen.strip()}")

    async def submit(self, words):
        # Typed this fast, the Enter would count as part of a paste, so mark where the paste ends.
        await self.tmux("set-buffer", words, ";", "paste-buffer", "-p")
        await self.shows(words)
        await self.tmux("send-keys", "Enter")


@pytest.fixture
async def terminal(rig, env):
    yield (terminal := Terminal(rig, env))
    await terminal.tmux("kill-server")


async def test_a_prompt_an_approval_an_interrupt_and_a_reload(rig, model, terminal):
    url = (await rig.listen()).url
    await terminal.open("--remote", url, "--sandbox", "read-only", "--ask-for-approval", "on-request")
    await terminal.shows("scripted")

    play(model, respond(text("Hello", " there")))
    await terminal.submit("first words")
    await terminal.shows("Hello there")

    play(model, ESCALATED, respond(text("Made it")))
    await terminal.submit("make a file")
    await terminal.shows("Yes, proceed")
    assert not (rig.cwd / "approved").exists()
    await terminal.tmux("send-keys", "y")
    await terminal.shows("Made it")
    assert (rig.cwd / "approved").exists()

    play(model, stall(text("Endless\n\n")[:2]))
    await terminal.submit("go on for ever")
    await terminal.shows("Endless")
    await terminal.tmux("send-keys", "Escape")
    await terminal.shows("interrupted")

    await terminal.open("resume", "--last", "--remote", url)
    await terminal.tmux("kill-session", "-t", "0")
    await terminal.shows("first words")
    await terminal.shows("Made it")
