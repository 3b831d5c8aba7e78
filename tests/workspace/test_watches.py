import os
import shutil

import pytest

from appserver.protocol.errors import RpcError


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


@pytest.fixture
async def server(server, rig):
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


@pytest.mark.differs("such a name is reported as its folder")
async def test_a_name_that_is_not_utf8_does_not_end_a_watch(rig, server):
    await server("fs/watch", {"watchId": "w", "path": str(rig.cwd)})
    await reported(server, "w", rig.cwd, (rig.cwd / os.fsdecode(b"caf\xe9")).touch)
    await reported(server, "w", rig.cwd / "next", (rig.cwd / "next").touch)


@pytest.mark.differs("Codex refuses this many requests at once")
async def test_there_can_be_more_watches_than_the_kernel_has_queues(rig, server):
    for index in range(300):
        (rig.cwd / str(index)).mkdir()
    for sent in [server.send("fs/watch", {"watchId": str(i), "path": str(rig.cwd / str(i))}) for i in range(300)]:
        await server.result(sent)
    for index in ("0", "299"):
        await reported(server, index, rig.cwd / index / "new", (rig.cwd / index / "new").touch)
