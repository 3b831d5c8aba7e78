"""What profiles and requirements do to real commands."""

import os

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import shell
from support.commands import ESCALATED, decide, run, until
from support.system import start_managed


async def succeeding(server, model, commands, **settings):
    script = "; ".join(f"({command}) >/dev/null 2>&1 && echo {name}" for name, command in commands.items())
    (item,) = await run(server, model, shell(f"{script}; true", login=False), **settings)
    return set((item["aggregatedOutput"] or "").split())


def files(rig, *names):
    for name in names:
        (rig.root / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.root / name).write_text("content")


async def test_a_profile_denies_and_carves(rig, model):
    files(rig, "work/a.txt", "work/deep/er/x.env", "work/docs/a.md", "user/.ssh/id", "user/notes", "user/.ssh/open/a")
    profile = """
[permissions.dev]
extends = ":workspace"
filesystem = { "~/.ssh" = "deny", "~/.ssh/open" = "write", ":workspace_roots" = { "**/*.env" = "deny", docs = "read" } }
"""
    rig.configure('default_permissions = "dev"', profile)
    commands = {
        "write": "echo >> a.txt",
        "read-docs": "grep content docs/a.md",
        "read-home": "grep content ~/notes",
        "read-exception": "grep content ~/.ssh/open/a",
        "write-docs": "echo >> docs/a.md",
        "read-env": "grep content deep/er/x.env",
        "read-key": "grep content ~/.ssh/id",
    }
    allowed = {"write", "read-docs", "read-home", "read-exception"}
    assert await succeeding(await rig.start(), model, commands, sandbox=None) == allowed


async def test_a_profile_may_write_elsewhere_and_not_in_the_workspace(rig, model):
    files(rig, "out/a")
    profile = f'[permissions.out]\nextends = ":read-only"\nfilesystem = {{ "{rig.root}/out" = "write" }}'
    rig.configure('default_permissions = "out"', profile)
    commands = {"out": "touch ../out/b", "workspace": "touch b"}
    assert await succeeding(await rig.start(), model, commands, sandbox=None) == {"out"}


@pytest.mark.differs("Codex's sandbox needs its own binary to be readable")
async def test_a_minimal_profile_reads_only_what_it_names(rig, model):
    files(rig, "work/a.txt", "user/notes")
    profile = '[permissions.small.filesystem]\n":minimal" = "read"\n":workspace_roots" = { "." = "write" }'
    rig.configure('default_permissions = "small"', profile)
    commands = {"read": "grep content a.txt", "write": "touch b", "home": "grep content ~/notes"}
    assert await succeeding(await rig.start(), model, commands, sandbox=None) == {"read", "write"}


async def test_required_denials_hold_whatever_the_client_asks(rig, model):
    files(rig, "work/a.txt", "user/secret")
    server = await start_managed(rig, requirements=f'permissions.filesystem.deny_read = ["{rig.user}/secr*"]')
    commands = {"read": "grep content a.txt", "secret": "grep content ~/secret"}
    for mode in ("workspace-write", "danger-full-access"):
        assert await succeeding(server, model, commands, sandbox=mode, approvalPolicy="on-request") == {"read"}
    with pytest.raises(RpcError, match="cannot be used because requirements"):
        await server.thread(sandbox="danger-full-access", approvalPolicy="never")


async def test_the_systems_command_rules_apply(rig, model):
    (rig.root / "etc-codex/rules").mkdir(parents=True)
    (rig.root / "etc-codex/rules/site.rules").write_text('prefix_rule(pattern=["touch", "b"], decision="forbidden")')
    await run(await start_managed(rig), model, shell("touch a"), shell("touch b"), sandbox="danger-full-access")
    assert ((rig.cwd / "a").exists(), (rig.cwd / "b").exists()) == (True, False)


@pytest.mark.parametrize("access", ["deny", "read"])
async def test_what_a_profile_closes_cannot_be_made(rig, model, access):
    closed = ", ".join(f'"{name}" = "{access}"' for name in ("key", "deep/er/key"))
    profile = f'[permissions.dev]\nextends = ":workspace"\nfilesystem = {{ ":workspace_roots" = {{ {closed} }} }}'
    rig.configure('default_permissions = "dev"', profile)
    commands = {
        "other": "touch other",
        "file": "rm -r key; echo x > key",
        "folder": "mkdir -p key && touch key/a",
        "deep": "mv deep gone; mkdir -p deep/er/key && touch deep/er/key/a",
    }
    assert await succeeding(await rig.start(), model, commands, sandbox=None) == {"other"}
    assert [path.name for path in rig.cwd.iterdir()] == ["other"]


@pytest.mark.differs("Codex closes the first missing folder on the way")
async def test_the_way_to_a_missing_path_stays_open_and_is_cleared_after_a_kill(rig, model):
    files(rig, "work/file")
    (rig.cwd / "shared").mkdir()
    (rig.cwd / "shared").chmod(0o1777)
    closed = ", ".join(f'"{name}" = "deny"' for name in ("a/b/key", "a/b/other", "c/d/key", "file/a/key", "shared"))
    profile = f'[permissions.dev]\nextends = ":workspace"\nfilesystem = {{ ":workspace_roots" = {{ {closed} }} }}'
    rig.configure('default_permissions = "dev"', profile)
    server = await rig.start()
    commands = {"beside": "touch c/d/mine", "file": "echo >> file", "replace": "rm file"}
    assert await succeeding(server, model, commands, sandbox=None) == {"beside", "file"}
    await run(server, model, shell("sleep 60", yield_time_ms=250), sandbox=None)
    assert (rig.cwd / "a/b/key").exists()
    await server.kill()
    kept = {"file", "shared", "c", "c/d", "c/d/mine"}
    await until(
        lambda: {os.path.relpath(f"{at}/{name}", rig.cwd) for at, a, b in os.walk(rig.cwd) for name in a + b} == kept
    )


@pytest.mark.differs("with Codex, the path exists afterwards")
async def test_no_approval_lets_a_denied_path_be_made(rig, model):
    profile = f'[permissions.dev]\nextends = ":workspace"\nfilesystem = {{ "{rig.user}/new" = "deny" }}'
    rig.configure('default_permissions = "dev"', profile)
    decide(server := await rig.start(), "accept")
    await run(
        server, model, shell("echo > ~/new; touch ~/other", **ESCALATED), sandbox=None, approvalPolicy="on-request"
    )
    assert ((rig.user / "new").exists(), (rig.user / "other").exists()) == (False, True)
