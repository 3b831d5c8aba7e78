import asyncio
import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest

from appserver.protocol.errors import RpcError
from support.macos import AS_ON_MACOS


async def reported(server, watch, path, change):
    since = len(server.log)
    change()
    await server.wait(
        lambda m: (
            m.get("method") == "fs/changed"
            and m["params"]["watchId"] == watch
            and str(path) in m["params"]["changedPaths"]
        ),
        since,
    )


async def settle(rig, server):
    """Changes are reported in order, so all earlier ones have been once this one has."""
    path = rig.user / f"mark{len(server.log)}"
    await reported(server, "mark", path, path.touch)


@pytest.fixture(params=["native", pytest.param("portable", marks=pytest.mark.differs("our source for macOS"))])
async def server(request, rig):
    server = await rig.start(command=AS_ON_MACOS if request.param == "portable" else None)
    await server("fs/watch", {"watchId": "mark", "path": str(rig.user)})
    return server


async def test_a_folder_reports_its_entries_until_unwatched(rig, server):
    assert await server("fs/watch", {"watchId": "w", "path": f"{rig.cwd}/x/.."}) == {"path": str(rig.cwd)}
    with pytest.raises(RpcError, match="watchId already exists: w"):
        await server("fs/watch", {"watchId": "w", "path": str(rig.cwd)})
    await reported(server, "w", rig.cwd / "new", (rig.cwd / "new").touch)
    await server("fs/unwatch", {"watchId": "w"})
    since = len(server.log)
    (rig.cwd / "later").touch()
    await settle(rig, server)
    assert {event["watchId"] for event in server.events("fs/changed", since)} == {"mark"}


@pytest.mark.differs("every save by rename is reported")
@pytest.mark.parametrize("name", ["file", "link"])
async def test_a_watch_survives_saves_by_rename(rig, server, name):
    (rig.cwd / "file").touch()
    (rig.cwd / "link").symlink_to("file")
    await server("fs/watch", {"watchId": "w", "path": str(rig.cwd / name)})
    for _ in range(3):
        (rig.cwd / "draft").write_text("saved")
        await reported(server, "w", rig.cwd / name, lambda: os.replace(rig.cwd / "draft", rig.cwd / "file"))
        await settle(rig, server)
    paths = {path for event in server.events("fs/changed") if event["watchId"] == "w" for path in event["changedPaths"]}
    assert paths == {str(rig.cwd / name)}


@pytest.mark.differs("a watch follows its path")
async def test_a_watch_follows_a_folder_that_comes_goes_and_returns(rig, server):
    folder = rig.cwd / "a/b"
    await server("fs/watch", {"watchId": "w", "path": str(folder)})
    for _ in range(2):
        await reported(server, "w", folder, lambda: folder.mkdir(parents=True))
        await settle(rig, server)
        await settle(rig, server)
        await reported(server, "w", folder / "file", (folder / "file").touch)
        await reported(server, "w", folder, lambda: shutil.rmtree(rig.cwd / "a"))
        await settle(rig, server)


# The disks of macOS refuse such names.
@pytest.mark.parametrize("server", ["native"], indirect=True)
async def test_a_name_that_is_not_utf8_does_not_end_a_watch(rig, server):
    await server("fs/watch", {"watchId": "w", "path": str(rig.cwd)})
    (rig.cwd / os.fsdecode(b"caf\xe9")).touch()
    await settle(rig, server)
    await reported(server, "w", rig.cwd / "next", (rig.cwd / "next").touch)


@pytest.mark.differs("a watch follows its path")
async def test_a_watch_follows_a_change_far_above_it(rig, server):
    for release in ("one", "two", "three"):
        (rig.cwd / release / "src").mkdir(parents=True)
        (rig.cwd / release / "src/file").write_text(release)
    (rig.cwd / "current").symlink_to("one")
    (rig.cwd / "next").symlink_to("../work/two")
    path = rig.cwd / "current/src/file"
    await server("fs/watch", {"watchId": "w", "path": str(path)})
    for change in (
        lambda: os.replace(rig.cwd / "next", rig.cwd / "current"),
        lambda: path.write_text("edited"),
        lambda: os.rename(rig.cwd / "two", rig.cwd / "old"),
        lambda: os.rename(rig.cwd / "three", rig.cwd / "two"),
        lambda: path.write_text("edited"),
    ):
        await reported(server, "w", path, change)
        await settle(rig, server)
    since = len(server.log)
    (rig.cwd / "old/src/file").write_text("no longer at the watched path")
    await settle(rig, server)
    assert {event["watchId"] for event in server.events("fs/changed", since)} == {"mark"}


@pytest.mark.differs("lost changes are reported as the watched path")
async def test_an_overflow_of_the_kernels_queue_is_reported(rig):
    listening = await rig.listen()
    client = await rig.connect(listening.url)
    busy, quiet = rig.cwd, rig.user
    for folder in (busy, quiet):
        await client("fs/watch", {"watchId": folder.name, "path": str(folder)})

    def flood():
        listening.process.send_signal(signal.SIGSTOP)
        with open(busy / "a", "wb", 0) as one, open(busy / "b", "wb", 0) as other:
            for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
                one.write(b".")
                other.write(b".")
        (quiet / "unseen").touch()
        listening.process.send_signal(signal.SIGCONT)

    await reported(client, quiet.name, quiet, flood)
    await reported(client, quiet.name, quiet / "next", (quiet / "next").touch)


@pytest.mark.differs("looks at our process")
async def test_watches_end_with_their_connection_and_spare_those_of_others(rig):
    listening = await rig.listen()
    leaving, staying = await rig.connect(listening.url), await rig.connect(listening.url)

    def watched_by_kernel(folder):
        descriptors = Path(f"/proc/{listening.process.pid}/fdinfo").iterdir()
        with contextlib.suppress(FileNotFoundError):
            return any(f" ino:{folder.stat().st_ino:x} " in each.read_text() for each in descriptors)

    for client, folder in ((leaving, rig.cwd), (leaving, rig.user), (staying, rig.user)):
        await client("fs/watch", {"watchId": folder.name, "path": str(folder)})
    assert watched_by_kernel(rig.cwd)
    await leaving.close()
    async with asyncio.timeout(30):
        while watched_by_kernel(rig.cwd) is not False:
            await staying("thread/loaded/list", {})
    await reported(staying, rig.user.name, rig.user / "new", (rig.user / "new").touch)


async def test_there_can_be_more_watches_than_the_kernel_has_queues(rig, server):
    for name in map(str, range(300)):
        (rig.cwd / name).mkdir()
        await server("fs/watch", {"watchId": name, "path": str(rig.cwd / name)})
    for index in ("0", "299"):
        await reported(server, index, rig.cwd / index / "new", (rig.cwd / index / "new").touch)
