"""Plain use without the calls that only Linux has. Seatbelt and FSEvents themselves cannot run here."""

import base64
import os

import pytest

from appserver.testing import patch, shell
from support.commands import Sleeper, run, until
from support.macos import AS_ON_MACOS
from support.plugins import skill, write

pytestmark = pytest.mark.differs("changes what our process can call")


@pytest.fixture
async def server(rig):
    return await rig.start(command=AS_ON_MACOS)


async def test_files_and_search(rig, server):
    path, content = str(rig.cwd / "large"), base64.b64encode(os.urandom(5 << 20)).decode()
    for _ in range(2):
        await server("fs/writeFile", {"path": path, "dataBase64": content})
    await server("fs/copy", {"sourcePath": path, "destinationPath": f"{path}.copy"})
    assert (await server("fs/readFile", {"path": f"{path}.copy"}))["dataBase64"] == content
    found = await server("fuzzyFileSearch", {"query": "copy", "roots": [server.cwd]})
    assert [each["path"] for each in found["files"]] == ["large.copy"]


@pytest.mark.parametrize("tty", [False, True])
async def test_a_process_is_killed_with_its_group(server, tty):
    sleeper, handle = Sleeper(), {"processHandle": "p"}
    command = ["sh", "-c", f"{sleeper} & {sleeper}; :"]
    await server("process/spawn", handle | {"command": command, "cwd": server.cwd, "tty": tty})
    await until(lambda: sleeper.count() == 2)
    await server("process/kill", handle)
    assert (await server.event("process/exited"))["exitCode"] == 137
    await until(lambda: not sleeper.count())


async def test_a_turn_patches_and_runs(server, model):
    calls = patch("*** Add File: a/b\n+made"), shell("cat a/b; seq 50000 >&2")
    _, command = await run(server, model, *calls, sandbox="danger-full-access")
    assert command["aggregatedOutput"].startswith("made\n1\n")


async def test_a_tree_of_skills_is_watched(rig, server):
    write(rig.home, {"skills/group/one/SKILL.md": skill("one")})
    await server("skills/list", {})
    for name in ("one", "two", "two"):
        since = len(server.log)
        write(rig.home, {f"skills/group/{name}/SKILL.md": skill(name, f"as of {since}")})
        await server.event("skills/changed", since)


async def test_a_watch_goes_on_after_its_library_fails(rig, server):
    await server("fs/watch", {"watchId": "w", "path": server.cwd})
    # A name that it cannot decode.
    (rig.cwd / os.fsdecode(b"caf\xe9")).touch()
    await server.event("fs/changed", changedPaths=[server.cwd])
    (rig.cwd / "next").touch()
    await server.event("fs/changed", changedPaths=[str(rig.cwd / "next")])
