import asyncio
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from support.reference import REFERENCE

COMMENTED = """# Réglages
model = "old" # the usual
future_key = 2027-01-01

[projects."/a"] # first
trust_level = "trusted"

# Servers
[mcp_servers.docs]
command = "docs" # local
enabled = false

[projects."/b"]
trust_level = "trusted"
"""


def edit(key, value, strategy="replace"):
    return {"keyPath": key, "value": value, "mergeStrategy": strategy}


async def refusal(server, method, params):
    with pytest.raises(RpcError) as refused:
        await server(method, params)
    return refused.value.data["config_write_error_code"]


async def test_a_write_keeps_comments_order_links_and_modes(rig, server):
    real, link = rig.root / "dotfiles.toml", rig.home / "config.toml"
    real.write_text(COMMENTED)
    link.unlink()
    link.symlink_to(real)
    edits = [edit("model", "new"), edit('projects."/b".trust_level', "untrusted"), edit("mcp_servers.docs.args", ["x"])]
    assert (await server("config/batchWrite", {"edits": edits}))["status"] == "ok"
    assert link.is_symlink()
    expected = COMMENTED.replace('"old"', '"new"').replace("enabled = false\n", 'enabled = false\nargs = ["x"]\n')
    assert real.read_text() == expected.removesuffix('"trusted"\n') + '"untrusted"\n'


@pytest.mark.differs("Codex drops the BOM")
async def test_a_file_saved_on_windows_stays_so(rig, server):
    path = rig.home / "config.toml"
    path.write_bytes(saved := b"\xef\xbb\xbf" + COMMENTED.replace("\n", "\r\n").encode())
    path.chmod(0o640)
    assert (await server("config/read", {}))["config"]["model"] == "old"
    await server("config/value/write", edit("tui.theme", "dark"))
    assert path.read_bytes() == saved + b'\r\n[tui]\r\ntheme = "dark"\r\n'
    assert path.stat().st_mode & 0o777 == 0o640


async def test_upsert_merges_replace_does_not_and_null_removes(rig, server):
    (path := rig.home / "config.toml").unlink()
    for change, expected in (
        (edit("desktop.a", {"x": "1", "y": {"z": 'say "hi"\n'}}), {"x": "1", "y": {"z": 'say "hi"\n'}}),
        (edit("desktop.a", {"y": {"w": True}}, "upsert"), {"x": "1", "y": {"z": 'say "hi"\n', "w": True}}),
        (edit("desktop.a.y", None), {"x": "1"}),
        (edit("desktop.a", {"k": [{"v": True}]}), {"k": [{"v": True}]}),
    ):
        await server("config/value/write", change)
        assert tomllib.loads(path.read_text()) == {"desktop": {"a": expected}}


async def test_a_refused_write_changes_nothing(rig, server):
    before = (rig.home / "config.toml").read_text()
    for params, code in (
        ({"edits": [edit("model", "x"), edit("sandbox_mode", "everything")]}, "configValidationError"),
        ({"edits": [edit("a..b", 1)]}, "configValidationError"),
        ({"edits": [edit("profile", "absent")]}, "configValidationError"),
        ({"edits": [edit("model", "x")], "expectedVersion": "sha256:stale"}, "configVersionConflict"),
        ({"edits": [edit("model", "x")], "filePath": str(rig.cwd / "other.toml")}, "configLayerReadonly"),
    ):
        assert await refusal(server, "config/batchWrite", params) == code
    assert (rig.home / "config.toml").read_text() == before


async def test_versions_agree_with_codex(rig, server):
    codex = await rig.start(command=REFERENCE)
    version = (await codex("config/read", {}))["origins"]["model"]["version"]
    written = await server("config/value/write", edit("model", "é") | {"expectedVersion": version})
    assert written["version"] == (await codex("config/read", {}))["origins"]["model"]["version"] != version


async def test_a_write_says_when_a_flag_overrides_it(rig):
    server = await rig.start("-c", 'model="flag"')
    written = await server("config/value/write", edit("model", "file"))
    assert written["status"] == "okOverridden"
    assert written["overriddenMetadata"]["effectiveValue"] == "flag"
    assert written["overriddenMetadata"]["message"] == "Overridden by session flags"


@pytest.mark.differs("Codex loses some")
async def test_two_processes_lose_no_write(rig):
    async def write(server, name):
        for number in range(40):
            await server("config/value/write", edit(f"desktop.{name}{number}", number))

    await asyncio.gather(write(await rig.start(), "a"), write(await rig.start(), "b"))
    assert len(tomllib.loads((rig.home / "config.toml").read_text())["desktop"]) == 80


async def test_removing_a_table_keeps_the_next_ones_comment(rig, server):
    (path := rig.home / "config.toml").write_text(COMMENTED)
    edits = [edit('projects."/a"', None), edit("mcp_servers.more", {"command": "x", "enabled": False})]
    await server("config/batchWrite", {"edits": edits})
    assert "# Servers\n[mcp_servers.docs]" in path.read_text()
    assert '\n\n[mcp_servers.more]\ncommand = "x"\nenabled = false\n\n[projects."/b"]' in path.read_text()


@pytest.mark.differs("Codex reads it too, but writes the table anew")
async def test_toml_1_1_is_read_and_edited(rig, server):
    (path := rig.home / "config.toml").write_text('desktop = {\n  a = "\\e", # escape\n  b = 1,\n}\n')
    await server("config/value/write", edit("desktop.b", 2))
    assert (await server("config/read", {}))["config"]["desktop"] == {"a": "\x1b", "b": 2}
    assert "# escape" in path.read_text()


@pytest.mark.differs("Codex loses the comments in an array that it writes")
async def test_a_changed_array_and_a_split_table_keep_their_comments(rig, server):
    (path := rig.home / "config.toml").write_text(
        text := f'notify = [\n  "say", # aloud\n  "-v", # voice\n]\n{COMMENTED}'
    )
    edits = [edit("notify", ["say", "done"]), edit("projects", {"/b": {"trust_level": "trusted"}, "/c": {}})]
    await server("config/batchWrite", {"edits": edits})
    text = text.replace('[projects."/a"] # first\ntrust_level = "trusted"\n\n', "").replace('"-v"', '"done"')
    assert path.read_text() == f'{text}\n[projects."/c"]\n'
