import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from appserver.protocol.errors import RpcError
from appserver.runtime.app import App
from appserver.testing import call, patch, shell
from appserver.workspace.command import sandbox_problem
from appserver.workspace.sandbox import seatbelt
from appserver.workspace.sandbox.access import Access
from support.commands import ESCALATED, Sleeper, decide, questions, run, until

WORKSPACE = {"type": "workspaceWrite"}
PROTECTED = [".git", ".codex", ".agents", ".aws"]


async def sh(server, script, policy=WORKSPACE, **params):
    return await server("command/exec", {"command": ["bash", "-c", script], "sandboxPolicy": policy, **params})


async def succeeding(server, scripts, policy=WORKSPACE):
    """Those of the scripts that the sandbox lets through."""
    return [script for script in scripts if (await sh(server, script, policy))["exitCode"] == 0]


async def test_each_mode_writes_where_it_says(rig, server):
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        inside, in_tmp, outside = scripts = ["touch a", f"touch {temporary}/a", f"touch {rig.user}/a"]
        assert await succeeding(server, [*scripts, "ls >/dev/null"], {"type": "readOnly"}) == ["ls >/dev/null"]
        assert await succeeding(server, scripts) == [inside, in_tmp]
        moved = WORKSPACE | {"writableRoots": [str(rig.user)], "excludeSlashTmp": True}
        assert await succeeding(server, scripts, moved) == [inside, outside]
        assert await succeeding(server, scripts, {"type": "dangerFullAccess"}) == scripts


async def test_the_folder_of_a_command_is_writable_only_under_a_profile(rig, server):
    assert (await sh(server, "touch a", cwd=str(rig.user)))["exitCode"] == 1
    assert (await sh(server, "touch a", None, cwd=str(rig.user), permissionProfile=":workspace"))["exitCode"] == 0


async def test_links_lead_no_write_outside(rig, server):
    (rig.user / "kept").write_text("mine")
    scripts = ["ln -s ../user out && touch out/x", "ln -s ../user/kept f && echo >f", "ln ../user/kept h && echo >h"]
    assert await succeeding(server, scripts) == []
    assert [path.read_text() for path in rig.user.iterdir()] == ["mine"]


@pytest.mark.parametrize("existing", [True, False])
async def test_protected_folders_can_be_neither_changed_nor_made(rig, server, existing):
    for name in PROTECTED if existing else ():
        (rig.cwd / name).mkdir()
    ways = "mkdir -p {0} && touch {0}/x || mv {0} gone || rmdir {0} || (ln -sfn {0} link && touch link/x)"
    assert await succeeding(server, [ways.format(name) for name in PROTECTED]) == []
    assert {*os.listdir(rig.cwd)} - {"link"} == {*(PROTECTED if existing else ())}


async def test_a_missing_folder_stays_protected_when_another_server_is_done_with_it(rig, server):
    waiting = asyncio.create_task(sh(server, "touch began; until [ -e go ]; do sleep 0.02; done; mkdir -p .git/hooks"))
    await until((rig.cwd / "began").exists)
    await sh(await rig.start(), "true")
    (rig.cwd / "go").touch()
    assert (await waiting)["exitCode"] == 1
    assert sorted(os.listdir(rig.cwd)) == ["began", "go"]


@pytest.mark.differs("the placeholders are ours")
async def test_placeholders_do_not_move_the_projects_root(rig, server, model):
    (rig.cwd / ".git").mkdir()
    (rig.cwd / "AGENTS.md").write_text("Be kind.")
    (sub := rig.cwd / "sub").mkdir()
    await run(server, model, shell("sleep 60", yield_time_ms=250), cwd=str(sub))
    assert (sub / ".git").exists()
    assert (await server("thread/start", {"cwd": str(sub)}))["instructionSources"] == [str(rig.cwd / "AGENTS.md")]


async def test_placeholders_are_removed_after_a_kill(rig, server):
    server.send("command/exec", {"command": ["sh", "-c", "touch began; sleep 60"], "sandboxPolicy": WORKSPACE})
    await until((rig.cwd / "began").exists)
    await server.kill()
    await until(lambda: os.listdir(rig.cwd) == ["began"])


@pytest.mark.differs("Codex protects only the worktree's own part")
async def test_the_repository_behind_a_worktree_is_protected(rig, server):
    main = rig.user / "main"
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "init", "-q", main], check=True)
    subprocess.run(["git", *identity, "commit", "-qm", "first", "--allow-empty"], cwd=main, check=True)
    subprocess.run(["git", "worktree", "add", "-q", rig.cwd], cwd=main, check=True)
    scripts = ["git status", "echo >.git", f"touch {main}/.git/hooks/x", f"mv {main} {main}2"]
    assert await succeeding(server, scripts, WORKSPACE | {"writableRoots": [str(rig.user)]}) == ["git status"]


@pytest.mark.differs("Codex protects neither its home nor the way to a root")
async def test_the_home_is_read_only_inside_a_writable_root(rig, server):
    scripts = ["touch ../a", "echo >>../home/config.toml", "mv ../home ../other", "mv ../work ../other"]
    assert await succeeding(server, scripts, WORKSPACE | {"writableRoots": [str(rig.root)]}) == ["touch ../a"]


@pytest.mark.differs("Codex follows such a link to a root")
async def test_a_root_or_protected_folder_behind_a_writable_link_is_refused(rig, server):
    (rig.cwd / "out").symlink_to(rig.user)
    with pytest.raises(RpcError, match="out is a symbolic link"):
        await sh(server, "true", WORKSPACE | {"writableRoots": [str(rig.cwd / "out")]})
    (rig.cwd / ".codex").symlink_to(rig.user)
    with pytest.raises(RpcError, match="codex is a symbolic link"):
        await sh(server, "true")


async def test_there_is_no_network_unless_it_is_allowed(rig, server, model):
    connect = f"exec 3<>/dev/tcp/127.0.0.1/{model.url.rpartition(':')[2]}"
    assert await succeeding(server, [connect]) == []
    assert await succeeding(server, [connect], WORKSPACE | {"networkAccess": True}) == [connect]


async def test_unix_sockets_count_as_network(rig, server):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := str(rig.user / "socket"))
        listener.listen()
        perl = "perl -MSocket -e '{} or exit 1'"
        connect = perl.format(f'socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un("{path}"))')
        pair = perl.format("socketpair(A, B, AF_UNIX, SOCK_STREAM, 0)")
        assert await succeeding(server, [connect, pair]) == [pair]
        assert await succeeding(server, [connect], WORKSPACE | {"networkAccess": True}) == [connect]


@pytest.mark.parametrize("network", [False, True])
async def test_a_command_has_its_own_namespaces_a_filter_and_no_capabilities(server, network):
    script = "readlink /proc/self/ns/{pid,user}; grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status"
    pid, user, *status = (await sh(server, script, WORKSPACE | {"networkAccess": network}))["stdout"].splitlines()
    assert {pid, user}.isdisjoint(os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "user"))
    assert [int(line.split()[1], 16) for line in status] == [0, 1, 2]


@pytest.mark.differs("our own filter")
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the numbers are this processor's")
@pytest.mark.parametrize("network", [False, True])
async def test_the_filter_refuses_ptrace_io_uring_and_keyrings(server, network):
    # The arguments are invalid, so without the filter each call would fail in another way.
    calls = {"getpgid": 121, "ptrace": 101, "io_uring_setup": 425, "add_key": 248, "request_key": 249, "keyctl": 250}
    script = "".join(
        f"syscall({number}, -1, 0, 0, 0, 0); print qq({name} ) if $! == 1; " for name, number in calls.items()
    )
    refused = (await sh(server, f"perl -e '{script}'", WORKSPACE | {"networkAccess": network}))["stdout"]
    assert refused.split() == list(calls)[1:]


async def test_a_command_inherits_no_descriptor_and_leaves_no_process(server):
    sleeper = Sleeper()
    assert (await sh(server, f"setsid {sleeper} & ls /proc/$$/fd; :"))["stdout"].split() == ["0", "1", "2"]
    assert sleeper.count() == 0


async def test_denied_paths_are_hidden_from_every_tool_even_after_approval(rig, model):
    (rig.user / "key").write_text("SECRET")
    (rig.cwd / "a.env").write_text("SECRET")
    profile = f'[permissions.p]\nextends = ":workspace"\n[permissions.p.filesystem]\n"{rig.user}" = "deny"\n'
    rig.configure('default_permissions = "p"', profile + f'"{rig.cwd}/*.env" = "deny"')
    decide(server := await rig.start(), "accept")
    reading = "touch ../out; cat ../user/key a.env; mv a.env b; cat b"
    calls = shell(reading), patch("*** Delete File: a.env"), call("view_image", {"path": "../user/key"})
    await run(server, model, *calls, shell(reading, **ESCALATED), sandbox=None, approvalPolicy="on-request")
    assert ["denie" in output for output in model.tool_outputs()] == [True] * 4
    assert (rig.root / "out").exists()
    assert "SECRET" not in str(server.log) + str(model.requests)


@pytest.fixture(params=["missing", "failing", "replaceable"])
async def unsandboxable(request, rig):
    """A server whose PATH has no bubblewrap, one that cannot make namespaces, or one that commands could replace."""
    (folder := (rig.cwd if request.param == "replaceable" else rig.user) / "bin").mkdir()
    (folder / "touch").symlink_to(shutil.which("touch"))
    if request.param == "replaceable":
        shutil.copy(shutil.which("bwrap"), folder)
    elif request.param == "failing":
        (folder / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
        (folder / "bwrap").chmod(0o755)
    return await rig.start(env={"PATH": str(folder)})


@pytest.mark.differs("Codex brings its own bubblewrap")
async def test_without_a_sandbox_a_command_asks_or_fails(rig, unsandboxable, model):
    with pytest.raises(RpcError, match=r"sandbox cannot start.*bwrap"):
        await unsandboxable("command/exec", {"command": ["touch", "x"], "sandboxPolicy": WORKSPACE})
    (item,) = await run(unsandboxable, model, shell("touch x"))
    assert (item["status"], "bwrap" in model.tool_outputs()[0]) == ("failed", True)
    decide(unsandboxable, "decline")
    await run(unsandboxable, model, shell("touch x"), approvalPolicy="on-request")
    assert ("bwrap" in questions(unsandboxable)[0]["reason"], (rig.cwd / "x").exists()) == (True, False)
    decide(unsandboxable, "accept")
    (item,) = await run(unsandboxable, model, shell("touch x"), approvalPolicy="on-request")
    assert (item["status"], (rig.cwd / "x").exists()) == ("completed", True)


@pytest.mark.differs("Codex panics")
async def test_neither_a_missing_program_nor_lookalike_output_is_a_broken_sandbox(server):
    assert (await server("command/exec", {"command": ["no-such-program"]}))["exitCode"] == 127
    assert (await sh(server, "echo 'bwrap: No permissions' >&2; exit 1"))["exitCode"] == 1


async def test_the_sandbox_starts_on_this_machine(scratch):
    async with contextlib.aclosing(App(str(scratch))) as app:
        assert await sandbox_problem(app) is None


def test_a_seatbelt_profile_names_paths_by_parameter_and_inner_ones_last():
    odd = '/w") (allow default'
    _, _, profile, *parameters, _ = seatbelt.prefix(Access({f"{odd}/.git": "read", odd: "write", "/": "read"}, False))
    assert parameters[:3] == ["-DP0=/", f"-DP1={odd}", f"-DP2={odd}/.git"]
    assert profile.index('file-write* (subpath (param "P1")') < profile.index('deny file-write* (subpath (param "P2")')
    assert "allow default" not in profile and "network" not in profile


@pytest.mark.differs("Codex lets commands read them")
async def test_stored_credentials_are_hidden(rig, server):
    for name in ("auth.json", ".credentials.json"):
        (rig.home / name).write_text('{"OPENAI_API_KEY": "sk-stored"}')
    (rig.home / ".env").write_text("OPENAI_API_KEY=sk-stored")
    found = (await sh(server, "cat ../home/{.env,auth.json,.credentials.json,config.toml}"))["stdout"]
    assert ("sk-stored" in found, "scripted" in found) == (False, True)


@pytest.mark.differs("the placeholders are ours")
async def test_placeholders_are_neither_a_projects_configuration_nor_a_repository_to_search(rig, server, model):
    (rig.cwd / ".git").mkdir()
    (rig.cwd / ".gitignore").write_text("*.log")
    (sub := rig.cwd / "sub").mkdir()
    (sub / "a.log").touch()
    (sub / "a.txt").touch()
    await run(server, model, shell("sleep 60", yield_time_ms=250), cwd=str(sub))
    await server.thread(cwd=str(sub))
    found = await server("fuzzyFileSearch", {"query": "a", "roots": [str(sub)]})
    assert (sub / ".codex").exists()
    assert ([file["path"] for file in found["files"]], server.events("configWarning")) == (["a.txt"], [])


@pytest.mark.differs("Codex hides no credentials")
async def test_a_repository_cannot_link_its_instructions_to_credentials(rig, server, model):
    (rig.home / ".credentials.json").write_text('{"token": "sk-stored"}')
    (rig.cwd / "AGENTS.md").symlink_to(rig.home / ".credentials.json")
    await server.turn(await server.thread())
    assert "sk-stored" not in str(model.requests)


async def test_answers_count_workspace_roots_among_the_writable_ones(rig, server):
    cwd, second, named = server.cwd, str(rig.user), str(rig.root / "named")
    started = await server("thread/start", {"sandbox": "workspace-write", "runtimeWorkspaceRoots": [cwd, second]})
    assert started["sandbox"]["writableRoots"] == [second]
    thread = {"threadId": started["thread"]["id"]}
    await server("thread/settings/update", thread | {"sandboxPolicy": WORKSPACE | {"writableRoots": [named]}})
    updated = await server.event("thread/settings/updated")
    assert updated["threadSettings"]["sandboxPolicy"]["writableRoots"] == [second, named]
    await server.turn(thread["threadId"], runtimeWorkspaceRoots=[cwd])
    assert (await server("thread/resume", thread))["sandbox"]["writableRoots"] == [named]
