"""A full disk, a read-only home and a deleted folder: clear refusals, nothing lost, and no restart needed after."""

import contextlib
import os
import shutil
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import patch, respond, shell, text
from support.confinement import SMALL_DISK
from support.effort import rounds, seeded
from support.faults import Findings, settle
from support.history import chat, listed, prompts, read, resume
from support.plugins import marketplace, skill_names
from support.turns import said

PAGE = 4096


@contextlib.contextmanager
def full_disk(rig, spare_pages=0):
    filler = SMALL_DISK / "filler"
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, max(1, shutil.disk_usage(SMALL_DISK).free - spare_pages * PAGE))
    try:
        yield
    finally:
        filler.unlink()


@contextlib.contextmanager
def read_only_home(rig):
    modes = {path: path.stat().st_mode for path in [rig.home, *rig.home.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            with contextlib.suppress(FileNotFoundError):
                path.chmod(mode)


@contextlib.contextmanager
def deleted_folder(rig):
    """Deletes the folder that the servers run in. Those that start meanwhile start there too."""
    before, path = os.getcwd(), rig.cwd
    os.chdir(path)
    shutil.rmtree(path)
    rig.cwd = "."
    try:
        yield
    finally:
        rig.cwd = path
        path.mkdir(exist_ok=True)
        os.chdir(before)


def move_in(rig):
    rig.home = SMALL_DISK / "home"
    shutil.rmtree(rig.home, ignore_errors=True)
    rig.home.mkdir()
    rig.configure()


@pytest.fixture(autouse=True)
def _home_on_the_small_disk(rig):
    move_in(rig)


class Ledger:
    """Makes a change of each kind, and keeps a check of each one that was acknowledged."""

    def __init__(self, rig):
        self.rig, self.folder, self.checks, self.refusals, self.findings = rig, str(rig.cwd), [], [], Findings(rig)
        self.shop = marketplace(rig.user, "demo")

    async def ask(self, server, method, params=None):
        try:
            return await server(method, params)
        except RpcError as error:
            self.refusals.append(f"{method}: {error.message}")
        finally:
            self.findings.look(method)

    async def change_everything(self, server, old, word):
        async def ask(method, **params):
            return await self.ask(server, method, params)

        def expect(method, wanted=word, **params):
            self.checks.append((method, params, wanted))

        since, on_old = len(server.log), {"threadId": old}
        await ask("thread/start", ephemeral=True)
        await ask("command/exec", command=["true"])
        await ask("fuzzyFileSearch", query="a", roots=[self.folder])
        for method in ("config/read", "skills/list", "hooks/list", "plugin/list", "model/list"):
            await ask(method)
        await ask("thread/resume", **on_old)
        started = await ask("thread/start", cwd=self.folder, approvalPolicy="never", sandbox="workspace-write")
        forked = await ask("thread/fork", **on_old)
        for thread in (old, *(each["thread"]["id"] for each in (started, forked) if each)):
            self.rig.model.script.clear()
            self.rig.model.will(respond(shell("pwd"), patch(f"*** Add File: {thread}\n+x")), respond(text("x" * PAGE)))
            if turn := await ask("turn/start", threadId=thread, input=said(word)):
                ended = (await server.event("turn/completed", since, threadId=thread))["turn"]
                assert ended["id"] == turn["turn"]["id"]
                if ended["status"] == "completed":
                    expect("thread/read", threadId=thread, includeTurns=True)
                else:
                    self.refusals.append(f"turn: {ended['error']['message']}")
            if thread != old and await ask("thread/name/set", threadId=thread, name=f"name {word}"):
                expect("thread/read", f"name {word}", threadId=thread)
        if await ask("config/value/write", keyPath=f"desktop.{word}", value="x" * PAGE, mergeStrategy="replace"):
            expect("config/read", cwd=self.folder)
        if await ask("threadSection/create", name=word):
            expect("threadSection/list", limit=100)
        if await ask("thread/attachment/add", **on_old, attachmentType="a", identityKey=word, payload="x" * PAGE):
            expect("thread/attachment/list", **on_old, limit=100)
        if await ask("plugin/install", marketplacePath=self.shop, pluginName="demo"):
            expect("skills/list", "demo:greet", cwds=[self.folder])
        await ask("thread/goal/set", **on_old, objective=word, status="paused")
        await ask("thread/metadata/update", **on_old, gitInfo={"branch": word})
        await ask("account/login/start", type="apiKey", apiKey="made-up")
        await ask("thread/shellCommand", **on_old, command="true")
        await ask("account/logout")
        await settle(server, since)

    async def check(self, server):
        for method, params, wanted in self.checks:
            assert wanted in str(await server(method, params)), method
        tomllib.loads((self.rig.home / "config.toml").read_text())
        assert list(self.rig.home.rglob("*.tmp")) == []
        self.findings.check()


@pytest.mark.parametrize("restart", [False, True], ids=["while running", "before the start"])
@pytest.mark.parametrize(
    ("fault", "causes"),
    [
        (full_disk, ["No space left", "disk is full"]),
        (read_only_home, ["Permission denied", "read-only", "readonly"]),
        (deleted_folder, ["No such file", "does not exist", "no longer exists"]),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
async def test_a_fault_is_named_and_passes(rig, fault, causes, restart):
    server, ledger = await rig.start(), Ledger(rig)
    old, _ = await chat(server, "first")
    if restart:
        await ledger.change_everything(server, old, "before")
        await server.close()
    with fault(rig):
        server = await rig.start() if restart else server
        await ledger.change_everything(server, old, "during")
        assert prompts(await read(server, old))[0] == "first" and old in await listed(server)
        await server("thread/search", {"searchTerm": "first"})
    ledger.findings.check()
    # A thread that could not be resumed is not there for the requests that follow.
    unexplained = [each for each in ledger.refusals if not any(cause in each for cause in [*causes, "thread not "])]
    assert ledger.refusals and not unexplained, "\n".join(unexplained)
    ledger.refusals.clear()
    if restart and fault is deleted_folder:
        # This server never learned the name of its folder.
        await server.close()
        server = await rig.start()
    await ledger.change_everything(server, old, "after")
    assert not ledger.refusals, "\n".join(ledger.refusals)
    assert "demo:greet" in await skill_names(server)
    await server.kill()
    await ledger.check(await rig.start())


async def test_a_disk_that_fills_at_any_write(rig):
    chance = seeded("disk")
    for _ in range(rounds(1)):
        move_in(rig)
        server, ledger = await rig.start(), Ledger(rig)
        old, _ = await chat(server, "first")
        for number in range(5):
            with full_disk(rig, spare_pages=chance.randrange(60)):
                await ledger.change_everything(server, old, f"round{number}")
        await server.kill()
        await ledger.check(server := await rig.start())
        for thread in await listed(server):
            await resume(server, thread)
        await server.close()
    print(f"figures: a disk that filled at {rounds(5)} random points")


async def test_a_log_that_cannot_be_written_stops_nothing(rig):
    command = ["sh", "-c", 'exec "$@" 2>/dev/full', "sh", *rig.command]
    server = await rig.start(command=command, env={"APPSERVER_LOG": "debug"})
    server.answer = lambda request: {"decision": "malformed, which is logged"}
    rig.model.will(respond(shell("touch a")))
    turn = await server.turn(await server.thread(approvalPolicy="untrusted"))
    assert (turn["status"], turn["items"][1]["status"]) == ("completed", "declined")
