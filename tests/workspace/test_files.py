import base64
import json
import os
import resource
import stat
import struct
import subprocess

import pytest

from appserver.protocol.errors import RpcError


def encoded(data):
    return base64.b64encode(data).decode()


async def write(server, path, data):
    await server("fs/writeFile", {"path": str(path), "dataBase64": encoded(data)})


@pytest.mark.parametrize("size", [0, 10, 3 << 20, 20 << 20, 60 << 20])
async def test_a_file_reads_back_as_it_was_written(rig, server, size):
    data, path = os.urandom(size), rig.cwd / "résumé.bin"
    await write(server, path, data)
    assert path.read_bytes() == data
    assert await server("fs/readFile", {"path": str(path)}) == {"dataBase64": encoded(data)}
    assert (await server("fs/getMetadata", {"path": str(path)}))["sizeBytes"] == size


async def test_a_write_goes_through_a_link_and_keeps_the_mode(rig, server):
    real, link = rig.cwd / "run.sh", rig.cwd / "link"
    real.write_text("old")
    real.chmod(0o751)
    link.symlink_to("run.sh")
    await write(server, link, b"new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o751)
    described = await server("fs/getMetadata", {"path": str(link)})
    assert (described["isSymlink"], described["isFile"]) == (True, True)
    assert described["modifiedAtMs"] == real.stat().st_mtime_ns // 1_000_000


@pytest.mark.differs("writes are atomic")
async def test_a_write_or_copy_that_fails_leaves_the_old_content(rig, server):
    kept, large = rig.cwd / "kept", rig.cwd / "large"
    kept.write_text("old")
    large.write_bytes(bytes(2 << 20))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    with pytest.raises(RpcError, match="too large"):
        await write(server, kept, bytes(2 << 20))
    for destination in (kept, rig.cwd / "new"):
        with pytest.raises(RpcError, match="too large"):
            await server("fs/copy", {"sourcePath": str(large), "destinationPath": str(destination)})
    assert kept.read_text() == "old"
    assert sorted(os.listdir(rig.cwd)) == ["kept", "large"]


async def test_bad_reads_and_writes_name_their_cause(rig, server):
    os.mkfifo(rig.cwd / "fifo")
    with (rig.cwd / "huge").open("wb") as file:
        file.truncate(1 << 40)
    causes = {"missing": "No such file", "fifo": "not a file", ".": "not a file", "huge": "too large"}
    for name, cause in (causes | {"/dev/zero": "not a file"}).items():
        with pytest.raises(RpcError, match=cause):
            await server("fs/readFile", {"path": str(rig.cwd / name)})
    with pytest.raises(RpcError, match="requires valid base64"):
        await server("fs/writeFile", {"path": str(rig.cwd / "x"), "dataBase64": "*"})


@pytest.mark.differs("Codex waits for a reader")
async def test_a_write_to_a_fifo_is_refused(rig, server):
    os.mkfifo(rig.cwd / "fifo")
    with pytest.raises(RpcError, match="not a file"):
        await write(server, rig.cwd / "fifo", b"x")


async def test_a_listing_survives_odd_entries(rig, server):
    await server("fs/createDirectory", {"path": str(rig.cwd / "a/b")})
    with pytest.raises(RpcError, match="exists"):
        await server("fs/createDirectory", {"path": str(rig.cwd / "a"), "recursive": False})
    (rig.cwd / os.fsdecode(b"caf\xe9")).touch()
    (rig.cwd / "broken").symlink_to("nowhere")
    (rig.cwd / "circle").symlink_to("circle")
    entries = (await server("fs/readDirectory", {"path": str(rig.cwd)}))["entries"]
    assert sorted(tuple(entry.values()) for entry in entries) == [("a", True, False), ("caf\ufffd", False, True)]


async def test_remove_never_follows_a_link(rig, server):
    (rig.user / "precious").write_text("x")
    (rig.cwd / "folder").mkdir()
    for link in ("link", "folder/link"):
        (rig.cwd / link).symlink_to(rig.user)
    with pytest.raises(RpcError, match="not empty"):
        await server("fs/remove", {"path": str(rig.cwd / "folder"), "recursive": False})
    for name in ("link/", "folder", "missing"):
        await server("fs/remove", {"path": f"{rig.cwd}/{name}"})
    with pytest.raises(RpcError, match="No such file"):
        await server("fs/remove", {"path": str(rig.cwd / "missing"), "force": False})
    assert (os.listdir(rig.cwd), os.listdir(rig.user)) == ([], ["precious"])


async def test_copy_keeps_links_and_modes_and_skips_special_files(rig, server):
    source, copy = rig.cwd / "source", rig.cwd / "deep/copy"
    (source / "inner").mkdir(parents=True)
    (source / "inner/run.sh").write_text("x")
    (source / "inner/run.sh").chmod(0o755)
    (source / "link").symlink_to("inner")
    os.mkfifo(source / "fifo")
    params = {"sourcePath": str(source), "destinationPath": str(copy)}
    with pytest.raises(RpcError, match="requires recursive"):
        await server("fs/copy", params)
    with pytest.raises(RpcError, match="its descendants"):
        await server("fs/copy", params | {"recursive": True, "destinationPath": str(source / "link/x")})
    await server("fs/copy", params | {"recursive": True})
    assert sorted(os.listdir(copy)) == ["inner", "link"]
    assert (os.readlink(copy / "link"), stat.S_IMODE((copy / "inner/run.sh").stat().st_mode)) == ("inner", 0o755)


@pytest.mark.differs("Codex fills the source until its paths are too long, and names no path")
async def test_a_copy_stops_at_a_link_that_is_in_its_way(rig, server):
    source, copy = rig.cwd / "source", rig.cwd / "copy"
    params = {"sourcePath": str(source), "destinationPath": str(copy), "recursive": True}
    (source / "sub/inner").mkdir(parents=True)
    copy.mkdir()
    (copy / "sub").symlink_to(source / "sub/inner")
    with pytest.raises(RpcError, match="its descendants"):
        await server("fs/copy", params)
    assert os.listdir(source / "sub/inner") == []
    with pytest.raises(RpcError, match=r"File exists.*/source/sub$"):
        await server("fs/copy", {"sourcePath": str(copy / "sub"), "destinationPath": str(source / "sub")})


async def test_a_private_file_stays_private_over_a_public_one(rig, server):
    for name, mode in (("secret", 0o400), ("public", 0o644)):
        (rig.cwd / name).write_text(name)
        (rig.cwd / name).chmod(mode)
    await server("fs/copy", {"sourcePath": str(rig.cwd / "secret"), "destinationPath": str(path := rig.cwd / "public")})
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("secret", 0o400)


async def test_a_very_deep_tree_is_removed_or_clearly_refused(rig, server):
    subprocess.run(["mkdir", "-p", "d/" * 1100], cwd=rig.cwd, check=True)
    try:
        await server("fs/remove", {"path": str(rig.cwd / "d")})
        outcome = os.listdir(rig.cwd) or "removed"
    except RpcError as error:
        outcome = error.message
    finally:
        subprocess.run(["rm", "-rf", "d"], cwd=rig.cwd, check=True)
    assert outcome == "removed" or "nested too deeply" in outcome or "Too many open files" in outcome


@pytest.mark.differs("a copy is atomic")
async def test_copying_a_file_onto_itself_loses_nothing(rig, server):
    (path := rig.cwd / "file").write_text("content")
    await server("fs/copy", {"sourcePath": str(path), "destinationPath": str(path)})
    assert path.read_text() == "content"


async def test_a_write_keeps_the_access_list(rig, server):
    path, name, nobody = rig.cwd / "shared", "system.posix_acl_access", 0xFFFFFFFF
    path.touch()
    # The owner and one named user may write. The group, whose bits the mode shows as `rw`, may do nothing.
    entries = [(0x01, 6, nobody), (0x02, 6, os.getuid()), (0x04, 0, nobody), (0x10, 6, nobody), (0x20, 0, nobody)]
    os.setxattr(path, name, acl := struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries))
    await server("fs/writeFile", {"path": str(path), "dataBase64": "aGk="})
    assert (path.read_text(), os.getxattr(path, name)) == ("hi", acl)


@pytest.mark.differs("batches are ours")
@pytest.mark.parametrize("over", ["stdio", "socket"])
async def test_a_large_file_can_be_read_in_a_batch(rig, over):
    server = await rig.start() if over == "stdio" else await rig.connect((await rig.listen()).url)
    data, path = os.urandom(5 << 20), rig.cwd / "large"
    await write(server, path, data)
    assert await server("fs/readFile", {"path": str(path)}) == {"dataBase64": encoded(data)}
    server.write(json.dumps([{"id": "a", "method": "fs/readFile", "params": {"path": str(path)}}]).encode() + b"\n")
    batch = await server.wait(lambda message: isinstance(message, list))
    assert batch == [{"id": "a", "result": {"dataBase64": encoded(data)}}]


async def test_a_listing_keeps_names_that_look_like_json_and_tells_each_kind(rig, server):
    names = ['a","b', "back\\", "line\nbreak\u2028", "résumé", '"}']
    for name in names:
        (rig.cwd / name).touch()
    (rig.cwd / "empty").mkdir()
    (rig.cwd / "link").symlink_to("empty")
    os.mkfifo(rig.cwd / "fifo")
    entries = (await server("fs/readDirectory", {"path": str(rig.cwd)}))["entries"]
    expected = [("empty", True, False), ("link", True, False), ("fifo", False, False)]
    assert sorted(tuple(entry.values()) for entry in entries) == sorted(expected + [(n, False, True) for n in names])
    assert [entry["fileName"] for entry in entries] == os.listdir(rig.cwd)
    assert await server("fs/readDirectory", {"path": str(rig.cwd / "empty")}) == {"entries": []}


async def test_a_file_that_comes_in_short_reads_is_whole(server):
    content = base64.b64decode((await server("fs/readFile", {"path": "/proc/self/smaps"}))["dataBase64"], validate=True)
    assert content.count(b"\nRss:") == content.count(b"\nVmFlags:") > 20
