import subprocess

import pytest

from appserver.protocol.errors import RpcError


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def pushed(rig):
    git(rig.root, "init", "--bare", "-b", "main", "remote.git")
    git(rig.cwd, "init", "-b", "main")
    (rig.cwd / "tracked.txt").write_text("one\n")
    git(rig.cwd, "add", ".")
    git(rig.cwd, "commit", "-m", "first")
    git(rig.cwd, "remote", "add", "origin", str(rig.root / "remote.git"))
    git(rig.cwd, "push", "origin", "main")
    return git(rig.cwd, "rev-parse", "HEAD")


async def test_the_diff_holds_commits_edits_and_untracked_files(rig, server, pushed):
    assert await server("gitDiffToRemote", {"cwd": str(rig.cwd)}) == {"sha": pushed, "diff": ""}
    (rig.cwd / "tracked.txt").write_text("one\ncommitted\n")
    git(rig.cwd, "commit", "-am", "second")
    (rig.cwd / "tracked.txt").write_text("one\ncommitted\nedited\n")
    (rig.cwd / "-new [1].txt").write_text("untracked\n")
    before = git(rig.cwd, "status", "--short"), git(rig.cwd, "count-objects")
    answer = await server("gitDiffToRemote", {"cwd": str(rig.cwd)})
    assert answer["sha"] == pushed
    assert {"+committed", "+edited", "+untracked"} <= set(answer["diff"].splitlines())
    assert (git(rig.cwd, "status", "--short"), git(rig.cwd, "count-objects")) == before


@pytest.mark.differs("filters are off too")
async def test_no_program_of_the_repository_runs(rig, server, pushed):
    program = rig.cwd / ".git/hooks/post-index-change"
    program.write_text(f"#!/bin/sh\ntouch {rig.root}/ran\n")
    program.chmod(0o755)
    (rig.cwd / ".gitattributes").write_text("*.txt filter=a=b diff=x\n")
    for key in ("core.fsmonitor", "filter.a=b.clean", "filter.a=b.process", "diff.external", "diff.x.textconv"):
        git(rig.cwd, "config", key, str(program))
    # Git 2.54 and later also take hooks from the configuration.
    git(rig.cwd, "config", "hook.own.event", "post-index-change")
    git(rig.cwd, "config", "hook.own.command", str(program))
    (rig.cwd / "tracked.txt").write_text("two\n")
    (rig.cwd / "new.txt").write_text("three\n")
    diff = (await server("gitDiffToRemote", {"cwd": str(rig.cwd)}))["diff"]
    assert {"+two", "+three"} <= set(diff.splitlines())
    assert not (rig.root / "ran").exists()


async def test_a_folder_without_a_remote_is_refused(rig, server):
    git(rig.cwd, "init")
    git(rig.cwd, "commit", "--allow-empty", "-m", "first")
    for folder in (rig.cwd, rig.user, rig.root / "missing"):
        with pytest.raises(RpcError, match="failed to compute git diff to remote"):
            await server("gitDiffToRemote", {"cwd": str(folder)})


@pytest.mark.differs("the limit is ours")
async def test_a_diff_is_whole_or_refused(rig, server, pushed):
    (rig.cwd / "large.txt").write_bytes((b"x" * 65535 + b"\n") * 1025)
    with pytest.raises(RpcError, match="more than 64 MiB"):
        await server("gitDiffToRemote", {"cwd": str(rig.cwd)})


@pytest.mark.differs("Codex follows the repository's settings")
async def test_settings_and_names_of_the_repository_change_neither_the_diff_nor_itself(rig, server, pushed):
    git(rig.cwd, "config", "core.splitIndex", "true")
    git(rig.cwd, "config", "splitIndex.maxPercentChange", "0")
    git(rig.cwd, "config", "diff.context", "0")
    git(rig.cwd, "update-index", "--split-index")
    git(rig.cwd, "commit", "--allow-empty", "-m", "unpushed")
    (rig.cwd / "tracked.txt").write_text("one\ntwo\n")
    (rig.cwd / "HEAD").write_text("a file\n")
    before = sorted((rig.cwd / ".git").iterdir())
    answer = await server("gitDiffToRemote", {"cwd": str(rig.cwd)})
    assert answer["sha"] == pushed and {" one", "+two", "+a file"} <= set(answer["diff"].splitlines())
    assert sorted((rig.cwd / ".git").iterdir()) == before


@pytest.mark.differs("filters are off too")
async def test_the_users_lfs_filter_runs_unless_the_repository_extends_it(rig, server, pushed):
    (rig.user / ".gitconfig").write_text('[filter "lfs"]\nclean = tr a-z A-Z\n')
    (rig.cwd / ".gitattributes").write_text("*.txt filter=lfs\n")
    (rig.cwd / "tracked.txt").write_text("changed\n")
    assert "+CHANGED" in (await server("gitDiffToRemote", {"cwd": str(rig.cwd)}))["diff"]
    git(rig.cwd, "config", "lfs.extension.own.clean", "true")
    assert "+changed" in (await server("gitDiffToRemote", {"cwd": str(rig.cwd)}))["diff"]
