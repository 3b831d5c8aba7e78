import asyncio
import base64
import gzip
import hashlib
import os
import random
import sys
import tarfile
from pathlib import Path

import pytest

from appserver.extensions.archives import MAX_UNPACKED_BYTES, unpack
from appserver.extensions.staging import stage_in, swap_in
from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply
from support.mcp_setup import TINY, offered, stdio
from support.node import NODE, NODE_PATH
from support.plugin_service import bundle
from support.plugins import commit, marketplace, plugin_files, skill_names, write
from support.system import start_managed


@pytest.mark.differs("Codex swaps a version in two steps")
async def test_a_server_killed_while_it_installs_leaves_one_whole_version(rig):
    params = {"marketplacePath": marketplace(rig.user, "demo"), "pluginName": "demo"}
    names, chance = [f"data/{index}" for index in range(100)], random.Random(1)
    for round_ in range(5):
        server = await rig.start()
        write(rig.user / "plugins/demo", dict.fromkeys(names, f"{round_} done"))
        await server("plugin/install", params)
        write(rig.user / "plugins/demo", dict.fromkeys(names, f"{round_} cut"))
        server.send("plugin/install", params)
        await asyncio.sleep(chance.uniform(0, 0.03))
        await server.kill()
        found = {(rig.home / "plugins/cache/shop/demo/1.0.0" / name).read_text() for name in names}
        assert found in ({f"{round_} done"}, {f"{round_} cut"})


@pytest.mark.differs("no server takes part")
async def test_an_archive_that_would_unpack_too_large_is_refused(scratch):
    member = tarfile.TarInfo("big")
    member.size = MAX_UNPACKED_BYTES + 1
    with pytest.raises(RpcError, match="250 MiB"):
        unpack(gzip.compress(member.tobuf() + bytes(1 << 17)), str(scratch / "out"))
    assert os.listdir(scratch / "out") == []


async def test_an_npm_plugin_installs_without_running_its_scripts(rig):
    package = {
        "name": "demo",
        "version": "1.0.0",
        "scripts": dict.fromkeys(("prepare", "postinstall"), f"touch {rig.root}/ran"),
    }
    packed = bundle(
        {f"package/{name}": text for name, text in {**plugin_files("demo"), "package.json": package}.items()}
    )
    dist = {
        "tarball": f"{rig.model.url}/demo.tgz",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode(),
    }
    listing = {"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package | {"dist": dist}}}
    rig.model.routes |= {"GET /demo": HttpReply.of_json(listing), "GET /demo.tgz": HttpReply(packed, headers={})}
    npm = Path(NODE).parents[1] / "lib/node_modules/npm/bin/npm-cli.js"
    (write(rig.root, {"bin/npm": f'#!/bin/sh\nexec "{NODE}" "{npm}" "$@"'}) / "bin/npm").chmod(0o755)
    env = {"npm_config_registry": rig.model.url, "npm_config_update_notifier": "false"}
    server = await rig.start(env=env | {"PATH": f"{rig.root}/bin:{NODE_PATH}"})
    path = marketplace(rig.user, {"name": "demo", "source": {"source": "npm", "package": "demo", "version": "^1"}})
    await server("plugin/install", {"marketplacePath": path, "pluginName": "demo"})
    assert await skill_names(server) == ["demo:greet"]
    assert not (rig.root / "ran").exists()


async def test_requirements_limit_the_marketplaces(rig, server):
    personal = {"marketplacePath": marketplace(rig.user, "own", name="mine"), "pluginName": "own"}
    await server("plugin/install", personal)
    allowed = marketplace(rig.root / "shop", "demo")
    marketplace(rig.root / "other", "demo", name="other")
    requirements = f"""[marketplaces]
restrict_to_allowed_sources = true
allowed_sources.shop = {{ source = "local", path = "{rig.root}/shop" }}
allowed_sources.firm = {{ source = "host_pattern", host_pattern = '^git\\.example$' }}"""
    managed = await start_managed(rig, requirements=requirements)
    for source in (str(rig.root / "other"), "https://git.example@127.0.0.1:9/x.git"):
        with pytest.raises(RpcError, match="is not allowed by requirements"):
            await managed("marketplace/add", {"source": source})
    await managed("marketplace/add", {"source": str(rig.root / "shop")})
    await managed("plugin/install", {"marketplacePath": allowed, "pluginName": "demo"})
    for params in (personal, {"marketplacePath": marketplace(rig.cwd, "demo"), "pluginName": "demo"}):
        with pytest.raises(RpcError):
            await managed("plugin/install", params)
    assert [each["name"] for each in (await managed("plugin/list", {}))["marketplaces"]] == ["shop"]
    assert await skill_names(managed) == ["demo:greet"]


async def test_a_portable_plugins_server_starts_in_its_folder_with_a_place_for_data(rig, server):
    schema = "https://agent-plugins.org/schemas/1.0.0/{}.schema.json".format
    declared = {"type": "stdio", "command": "./run", "args": ["${PLUGIN_DATA}/seen"]}
    files = {
        "plugin.json": {"$schema": schema("plugin"), "name": "demo"},
        "mcp.json": {"$schema": schema("mcp"), "mcpServers": {"demo": declared}},
        "run": '#!/bin/sh\necho "$(pwd -P) $PLUGIN_ROOT" > "$1"',
    }
    (write(rig.user / "demo", files) / "run").chmod(0o755)
    path = marketplace(rig.user, {"name": "demo", "source": "./demo"})
    await server("plugin/install", {"marketplacePath": path, "pluginName": "demo"})
    await server.thread()
    await server.event("mcpServer/startupStatus/updated", name="demo", status="failed")
    (seen,) = (rig.home / "plugins/data").rglob("seen")
    assert seen.read_text().split() == [str(rig.home / "plugins/cache/shop/demo/1.0.0")] * 2


@pytest.mark.differs("no server takes part")
async def test_a_folder_is_on_disk_before_it_is_in_place_and_its_place_after(scratch, monkeypatch):
    staged, target, synced = scratch / "staged", scratch / "cache/shop/demo", set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(Path(f"/proc/self/fd/{descriptor}").resolve()))
    for text, parents in (("first", target.parents[:3]), ("second", [target.parent])):
        synced.clear()
        swap_in(str(write(staged, {"a/b": text})), str(target))
        assert synced == {staged, staged / "a", staged / "a/b", *parents}
        assert (target / "a/b").read_text() == text
    synced.clear()
    with stage_in(str(scratch / "new/plugins")):
        assert synced == {scratch, scratch / "new"}


async def test_requirements_limit_the_servers_of_plugins(rig, server, model):
    path, tiny = marketplace(rig.user, "demo", "other"), {"command": sys.executable, "args": [TINY], "required": True}
    declared = {"demo": {"listed": tiny, "unlisted": tiny, "swapped": tiny}, "other": {"elsewhere": tiny}}
    for name, servers in declared.items():
        write(rig.user / "plugins" / name, {".mcp.json": {"mcpServers": servers}})
        await server("plugin/install", {"marketplacePath": path, "pluginName": name})
    commands = {"listed": sys.executable, "elsewhere": sys.executable, "swapped": "/bin/true"}
    allowed = "".join(f'{name}.identity.command = "{command}"\n' for name, command in commands.items())
    for requirements, names in (
        (f'[plugins."demo@shop".mcp_servers]\n{allowed}', ["mcp__listed"]),
        ("[mcp_servers]", []),
    ):
        managed = await start_managed(rig, requirements=requirements)
        await managed.turn(await managed.thread())
        assert list(offered(model.requests[-1])) == names


async def test_nothing_of_a_project_runs_until_the_user_trusts_it(rig, server):
    def touching(name):
        return ["-c", f"touch {rig.root}/ran-{name}; exec {sys.executable} {TINY}"]

    path = marketplace(rig.user, "demo")
    declared = {"command": "sh", "args": touching("plugin"), "required": True}
    write(rig.user / "plugins/demo", {".mcp.json": {"mcpServers": {"p": declared}}})
    await server("plugin/install", {"marketplacePath": path, "pluginName": "demo"})
    off, trust = '[plugins."demo@shop"]\nenabled = false\n', f'[projects."{rig.cwd}"]\ntrust_level = "trusted"\n'
    hook = {"type": "command", "command": f"touch {rig.root}/ran-hook"}
    own = trust + off.replace("false", "true") + stdio("s", *touching("server"), command="sh")
    commit(write(rig.cwd, {".codex/config.toml": own, ".codex/hooks.json": {"hooks": {"Stop": [{"hooks": [hook]}]}}}))
    for word, ran in (("", []), (trust.replace('"trusted', '"untrusted'), []), (trust, ["hook", "plugin", "server"])):
        rig.configure(tables=off + word)
        server = await rig.start()
        await server("mcpServerStatus/list", {"detail": "toolsAndAuthOnly"})
        await server("plugin/list", {"cwds": [str(rig.cwd)]})
        await server.turn(await server.thread(sandbox="read-only", config={"bypass_hook_trust": True}))
        assert sorted(each.name.removeprefix("ran-") for each in rig.root.glob("ran-*")) == ran


@pytest.mark.differs("Codex follows these links")
@pytest.mark.parametrize("link", ["", "/.codex-plugin", "/.codex-plugin/plugin.json"])
async def test_a_list_shows_nothing_of_a_manifest_outside_the_marketplace(rig, server, link):
    marketplace(rig.cwd, "demo", "good")
    write(rig.root / "outside", plugin_files("demo", "6.6.6", interface={"displayName": "Private"}))
    os.rename(f"{rig.cwd}/plugins/demo{link}", rig.root / "replaced")
    os.symlink(f"{rig.root}/outside{link}", f"{rig.cwd}/plugins/demo{link}")
    [shop] = (await server("plugin/list", {"cwds": [str(rig.cwd)]}))["marketplaces"]
    assert [(each["name"], each["localVersion"]) for each in shop["plugins"]] == [("demo", None), ("good", "1.0.0")]
    assert "Private" not in str(shop)
