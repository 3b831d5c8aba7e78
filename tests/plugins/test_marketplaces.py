import os
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from support.plugins import cli, commit, git, marketplace, plugin_files, publish, skill_names, write


def configured(rig):
    return tomllib.loads((rig.home / "config.toml").read_text()).get("marketplaces", {})


async def test_a_local_marketplace_is_added_once_and_removed_without_its_folder(rig, server):
    marketplace(root := rig.root / "shop", "demo")
    added = {"marketplaceName": "shop", "installedRoot": str(root), "alreadyAdded": False}
    assert await server("marketplace/add", {"source": str(root)}) == added
    assert await server("marketplace/add", {"source": "../shop"}) == added | {"alreadyAdded": True}
    assert configured(rig) == {"shop": {"source_type": "local", "source": str(root)}}
    assert [each["name"] for each in (await server("plugin/list", {}))["marketplaces"]] == ["shop"]
    marketplace(rig.root / "twin", "demo")
    with pytest.raises(RpcError, match="already added from a different source"):
        await server("marketplace/add", {"source": str(rig.root / "twin")})
    removed = await server("marketplace/remove", {"marketplaceName": "shop"})
    assert (removed["installedRoot"], configured(rig), root.is_dir()) == (None, {}, True)
    for name, cause in ("shop", "not configured or installed"), ("..", "invalid marketplace name"):
        with pytest.raises(RpcError, match=cause):
            await server("marketplace/remove", {"marketplaceName": name})


async def test_a_git_marketplace_upgrades_with_its_installed_plugins(rig, server):
    marketplace(origin := rig.root / "origin", "demo")
    commit(origin)
    clone = rig.home / ".tmp/marketplaces/shop"
    assert (await server("marketplace/add", {"source": publish(rig, origin)}))["installedRoot"] == str(clone)
    await server(
        "plugin/install", {"marketplacePath": f"{clone}/.agents/plugins/marketplace.json", "pluginName": "demo"}
    )
    write(origin / "plugins/demo", plugin_files("demo", "2.0.0", ["wave"]))
    commit(origin)
    outcome = {"selectedMarketplaces": ["shop"], "upgradedRoots": [str(clone)], "errors": []}
    assert await server("marketplace/upgrade", {}) == outcome
    assert await skill_names(server) == ["demo:greet", "demo:wave"]
    assert await server("marketplace/upgrade", {"marketplaceName": "shop"}) == outcome | {"upgradedRoots": []}

    write(origin, {".agents/plugins/marketplace.json": "{"})
    commit(origin)
    (error,) = (await server("marketplace/upgrade", {}))["errors"]
    assert "invalid marketplace file" in error["message"]
    assert [each["name"] for each in (await server("plugin/list", {}))["marketplaces"]] == ["shop"]
    assert (await server("marketplace/remove", {"marketplaceName": "shop"}))["installedRoot"] == str(clone)
    assert not clone.exists()


async def test_a_ref_and_sparse_paths_choose_what_is_checked_out(rig, server):
    marketplace(origin := rig.root / "origin", "demo", "other")
    commit(origin)
    git(origin, "tag", "-am", "v1", "v1")
    marketplace(origin, name="renamed")
    commit(origin)
    url, sparse = publish(rig, origin), [".agents", "plugins/demo"]
    await server("marketplace/add", {"source": f"{url}#v1", "sparsePaths": sparse})
    assert configured(rig) == {"shop": {"source_type": "git", "source": url, "ref": "v1", "sparse_paths": sparse}}
    assert os.listdir(rig.home / ".tmp/marketplaces/shop/plugins") == ["demo"]


async def test_a_git_plugin_installs_at_its_pinned_commit(rig, server):
    origin = write(rig.root / "origin", {f"in/{name}": text for name, text in plugin_files("demo").items()})
    pinned = commit(origin)
    write(origin / "in", plugin_files("demo", "2.0.0"))
    commit(origin)
    source = {"source": "git-subdir", "url": publish(rig, origin), "path": "in", "sha": pinned}
    params = {"marketplacePath": marketplace(rig.user, {"name": "demo", "source": source}), "pluginName": "demo"}
    assert (await server("plugin/read", params))["plugin"]["skills"] == []
    await server("plugin/install", params)
    read = (await server("plugin/read", params))["plugin"]
    assert (read["summary"]["localVersion"], read["skills"][0]["name"]) == ("1.0.0", "demo:greet")


@pytest.mark.differs("the wording is ours")
async def test_a_source_is_never_an_option(rig, server):
    marketplace(origin := rig.root / "origin", "demo")
    commit(origin)
    option = f"--upload-pack=touch {rig.root}/ran"
    for params in ({"source": option}, {"source": "-x/y"}, {"source": publish(rig, origin), "refName": option}):
        with pytest.raises(RpcError, match=r"invalid (marketplace source|git ref)"):
            await server("marketplace/add", params)
    assert not (rig.root / "ran").exists() and configured(rig) == {}


@pytest.mark.differs("Codex does not try again")
async def test_a_plugin_that_failed_to_upgrade_is_tried_again(rig, server):
    commit(plugin := write(rig.root / "plugin", plugin_files("demo")))
    marketplace(origin := rig.root / "origin", {"name": "demo", "source": {"source": "url", "url": str(plugin)}})
    commit(origin)
    await server("marketplace/add", {"source": publish(rig, origin)})
    assert (await cli(rig, "add", "demo@shop")).code == 0
    commit(write(plugin, plugin_files("demo", "2.0.0")))
    commit(write(origin, {"news": ""}))
    plugin.rename(rig.root / "away")
    assert "demo@shop" in (await server("marketplace/upgrade", {}))["errors"][0]["message"]
    assert os.listdir(rig.home / "plugins/cache/shop/demo") == ["1.0.0"]
    (rig.root / "away").rename(plugin)
    assert (await server("marketplace/upgrade", {}))["errors"] == []
    assert os.listdir(rig.home / "plugins/cache/shop/demo") == ["2.0.0"]


async def test_the_commands_print_what_codex_does(rig):
    marketplace(root := rig.root / "shop", "demo", "other")
    added = await cli(rig, "marketplace", "add", root)
    assert added.out == f"Added marketplace `shop` from {root}.\nInstalled marketplace root: {root}\n"
    origin = {"marketplaceSource": {"sourceType": "local", "source": str(root)}}
    listed = await cli(rig, "marketplace", "list", "--json")
    assert listed.json == {"marketplaces": [{"name": "shop", "root": str(root), **origin}]}
    named = {"pluginId": "demo@shop", "name": "demo", "marketplaceName": "shop"}
    installed = {"version": "1.0.0", "installedPath": f"{rig.home}/plugins/cache/shop/demo/1.0.0"}
    assert (await cli(rig, "add", "demo", "-m", "shop", "--json")).json == named | installed | {
        "authPolicy": "ON_INSTALL"
    }
    rows = (await cli(rig, "list", "--marketplace", "shop", "--json", "--available")).json
    source = {"source": "local", "path": f"{root}/plugins/demo"}
    state = {"version": "1.0.0", "installed": True, "enabled": True, "source": source}
    assert rows["installed"] == [named | state | origin | {"installPolicy": "AVAILABLE", "authPolicy": "ON_INSTALL"}]
    assert [row["pluginId"] for row in rows["available"]] == ["other@shop"]
    table = (await cli(rig, "list", "-c", "plugins.demo@shop.enabled=false")).out.splitlines()
    assert table[3].split() == ["PLUGIN", "STATUS", "VERSION", "SOURCE"]
    assert table[4].split() == ["demo@shop", "installed,", "disabled", "1.0.0", f"{root}/plugins/demo"]
    missing = await cli(rig, "add", "none@shop")
    assert (missing.code, missing.err) == (1, "Error: plugin `none` was not found in marketplace `shop`\n")
    assert (await cli(rig, "remove", "demo@shop", "--json")).json == named
    nothing = {"selectedMarketplaces": [], "upgradedRoots": [], "errors": []}
    assert (await cli(rig, "marketplace", "upgrade", "--json")).json == nothing
    assert (await cli(rig, "marketplace", "remove", "shop", "--json")).json == {
        "marketplaceName": "shop",
        "installedRoot": None,
    }
