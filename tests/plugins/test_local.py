import os
import resource
import stat
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from support.plugins import HOOKS, MANIFEST, marketplace, plugin_files, seen_by_model, skill, skill_names, write


async def plugins(server, **params):
    listed = await server("plugin/list", params)
    return {plugin["id"]: plugin for each in listed["marketplaces"] for plugin in each["plugins"]}


async def install(server, path, name="demo"):
    return await server("plugin/install", {"marketplacePath": path, "pluginName": name})


async def test_personal_and_repository_marketplaces_are_listed(rig, server):
    marketplace(rig.user, "demo", name="mine")
    entries = [
        {"name": "meta", "source": "./meta", "version": "2", "category": "Tools", "author": {"name": "Ann"}},
        {"name": "far", "source": {"source": "git-subdir", "url": "owner/repo", "path": "./x", "ref": "v1"}},
        {
            "name": "packed",
            "source": {"source": "npm", "package": "@scope/name"},
            "policy": {"authentication": "ON_USE"},
        },
        {"name": "foreign", "source": "./meta", "policy": {"products": ["CHATGPT"]}},
    ]
    write(
        rig.cwd,
        {".git/HEAD": "", "sub/file": "", ".claude-plugin/marketplace.json": {"name": "repo", "plugins": entries}},
    )
    assert list(await plugins(server)) == ["demo@mine"]
    found = await plugins(server, cwds=[str(rig.cwd / "sub")])
    assert list(found) == ["demo@mine", "meta@repo", "far@repo", "packed@repo"]
    meta = found["meta@repo"]
    assert (meta["localVersion"], meta["interface"]["category"], meta["interface"]["developerName"]) == (
        "2",
        "Tools",
        "Ann",
    )
    url = "https://github.com/owner/repo.git"
    assert found["far@repo"]["source"] == {"type": "git", "url": url, "path": "x", "refName": "v1", "sha": None}
    assert found["packed@repo"]["authPolicy"] == "ON_USE"


@pytest.mark.differs("in Codex an entry without a name hides the whole marketplace")
async def test_bad_entries_and_marketplaces_hide_no_other(rig, server):
    sources = ["../up", "./a/../../up", "/etc", {"source": "url", "url": "--upload-pack=x"}, {"source": "ftp"}, 7]
    sources += [{"source": "npm", "package": name} for name in ("-g", "../x", "x.tgz", "a/b")]
    sources += [{"source": "npm", "package": "x", "version": "file:../y"}, {"source": "url", "url": "ssh://-oX/y"}]
    sources += [{"source": "git-subdir", "url": "a/b", "path": "../c"}]
    bad = [{"name": f"bad{index}", "source": source} for index, source in enumerate(sources)]
    marketplace(rig.user, *bad, {"source": "./x"}, {"name": "../x", "source": "./x"}, None, "demo")
    write(rig.cwd, {".agents/plugins/marketplace.json": "{"})
    assert list(await plugins(server, cwds=[str(rig.cwd)])) == ["demo@shop"]
    (error,) = (await server("plugin/list", {"cwds": [str(rig.cwd)]}))["marketplaceLoadErrors"]
    assert error["message"].startswith(f"invalid marketplace file `{rig.cwd}/.agents/plugins/marketplace.json`")


@pytest.mark.differs("Codex caches manifests")
async def test_the_list_follows_edits(rig, server):
    marketplace(rig.user, "demo")
    assert (await plugins(server))["demo@shop"]["localVersion"] == "1.0.0"
    write(rig.user / "plugins/demo", plugin_files("demo", "1.0.10"))
    assert (await plugins(server))["demo@shop"]["localVersion"] == "1.0.10"
    marketplace(rig.user, "demo", "other")
    assert list(await plugins(server)) == ["demo@shop", "other@shop"]


async def test_a_plugin_is_read_installed_used_and_uninstalled(rig, server, model):
    path = marketplace(rig.user, "demo", "other")
    more = {"hooks/hooks.json": HOOKS, ".mcp.json": {"mcpServers": {"tools": {"command": "true", "enabled": False}}}}
    more |= {
        "commands/ship.md": "---\ndescription: Ships.\n---\nShip it.",
        "commands/arg.md": skill("arg") + "$ARGUMENTS",
    }
    write(rig.user / "plugins/demo", more)
    read = (await server("plugin/read", {"marketplacePath": path, "pluginName": "demo"}))["plugin"]
    assert (read["description"], read["mcpServers"], read["summary"]["installed"]) == ("About demo", ["tools"], False)
    assert [each["name"] for each in read["skills"]] == ["demo:greet"]
    assert read["hooks"] == [{"key": "demo@shop:hooks/hooks.json:stop:0:0", "eventName": "stop"}]

    assert await install(server, path) == {"authPolicy": "ON_INSTALL", "appsNeedingAuth": []}
    assert (rig.home / "plugins/cache/shop/demo/1.0.0" / MANIFEST).is_file()
    assert tomllib.loads((rig.home / "config.toml").read_text())["plugins"] == {"demo@shop": {"enabled": True}}
    assert [(each["installed"], each["enabled"]) for each in (await plugins(server)).values()] == [
        (True, True),
        (False, False),
    ]
    for also, names in ([], ["demo"]), (["other"], ["demo", "other"]):
        (shop,) = (await server("plugin/installed", {"installSuggestionPluginNames": also}))["marketplaces"]
        assert [each["name"] for each in shop["plugins"]] == names
    assert await skill_names(server) == ["demo:greet", "demo:source-command-ship"]
    await server.turn(await server.thread(), "$demo:greet")
    assert "The body of greet." in seen_by_model(model)[-1]

    await server("plugin/uninstall", {"pluginId": "demo@shop"})
    assert not (rig.home / "plugins/cache/shop/demo").exists()
    assert "demo@shop" not in (rig.home / "config.toml").read_text()
    assert await skill_names(server) == []


async def test_a_thread_can_do_without_a_plugin(rig, server, model):
    await install(server, marketplace(rig.user, "demo"))
    await server.turn(await server.thread(), "hello", disabledPluginIds=["demo@shop"])
    assert "demo:greet" not in "".join(seen_by_model(model))
    mention = {"type": "mention", "name": "demo", "path": "plugin://demo@shop"}
    await server.turn(await server.thread(), input=[{"type": "text", "text": "hello"}, mention])
    assert "demo:greet" in "".join(seen_by_model(model))
    assert "`demo`" in seen_by_model(model)[-1]


async def test_other_manifest_formats_install(rig, server):
    portable = {"$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json", "name": "portable"}
    kinds = {
        "claude": {".claude-plugin/plugin.json": {"name": "claude"}},
        "portable": {"plugin.json": portable},
        "bare": {},
    }
    path = marketplace(rig.user, *({"name": name, "source": f"./{name}", "description": "x"} for name in kinds))
    for name, files in kinds.items():
        write(rig.user / name, files | {"skills/s/SKILL.md": skill("s")})
        await install(server, path, name)
    assert await skill_names(server) == ["bare:s", "claude:s", "portable:s"]
    assert [os.listdir(rig.home / "plugins/cache/shop" / name) for name in kinds] == [["local"], ["1.0.0"], ["local"]]


async def test_a_failed_install_leaves_the_old_version(rig, server):
    path, cached = marketplace(rig.user, "demo"), rig.home / "plugins/cache/shop/demo"
    await install(server, path)
    for manifest in ({"name": "demo", "version": "../../x"}, {"name": "else", "version": "2.0.0"}, "{"):
        write(rig.user / "plugins/demo", {MANIFEST: manifest})
        with pytest.raises(RpcError):
            await install(server, path)
        assert os.listdir(cached) == ["1.0.0"]
        assert await skill_names(server) == ["demo:greet"]
    write(rig.user / "plugins/demo", plugin_files("demo", "0.9.0", ["wave"]))
    await install(server, path)
    assert os.listdir(cached) == ["0.9.0"]
    assert await skill_names(server) == ["demo:greet", "demo:wave"]


@pytest.mark.differs("the configuration is written before the files are replaced")
async def test_an_install_whose_config_write_fails_leaves_the_old_version(rig, server):
    await install(server, path := marketplace(rig.user, "demo"))
    config = rig.home / "config.toml"
    config.write_text(config.read_text().replace("enabled = true", "enabled = false") + "#" * 100_000)
    write(rig.user / "plugins/demo", plugin_files("demo", "2.0.0"))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (50_000, 50_000))
    with pytest.raises(RpcError, match="too large"):
        await install(server, path)
    assert os.listdir(rig.home / "plugins/cache/shop/demo") == ["1.0.0"]


async def test_refusals_name_their_cause(rig, server):
    path = marketplace(rig.user, {"name": "held", "source": "./x", "policy": {"installation": "NOT_AVAILABLE"}})
    for params, cause in [
        ({"marketplacePath": path, "pluginName": "held"}, "not available for install"),
        ({"marketplacePath": path, "pluginName": "none"}, "was not found in marketplace `shop`"),
        ({"marketplacePath": f"{rig.root}/none.json", "pluginName": "x"}, "does not exist"),
        ({"pluginName": "x"}, "exactly one of marketplacePath or remoteMarketplaceName"),
        ({"remoteMarketplaceName": "openai-curated-remote", "pluginName": "x"}, "chatgpt authentication required"),
    ]:
        with pytest.raises(RpcError, match=cause):
            await server("plugin/install", params)
    for plugin_id in ("../..@shop", "demo@..", "a/b"):
        with pytest.raises(RpcError, match="invalid"):
            await server("plugin/uninstall", {"pluginId": plugin_id})


@pytest.mark.differs("Codex makes folders 755 and drops every link")
async def test_an_install_keeps_modes_and_copies_only_the_links_that_stay_inside(rig, server):
    path, source = marketplace(rig.user, "demo"), rig.user / "plugins/demo"
    write(rig.root, {"private/SKILL.md": skill("private")})
    write(source, {"bin/run": "#!/bin/sh", ".git/config": ""})
    modes = {".": 0o775, "bin": 0o770, "bin/run": 0o751}
    for name, mode in modes.items():
        (source / name).chmod(mode)
    (source / "inner").symlink_to(source / "bin/run")
    links = {"tools": "bin", "bin/up": "..", "bin/a": "../skills", "skills/b": "../bin", "git": ".git", "no": "gone"}
    for name, to in links.items():
        (source / name).symlink_to(to)
    (source / "skills/outer").symlink_to(rig.root / "private")
    read = await server("plugin/read", {"marketplacePath": path, "pluginName": "demo"})
    assert [each["name"] for each in read["plugin"]["skills"]] == ["demo:greet"]
    await install(server, path)
    root = rig.home / "plugins/cache/shop/demo/1.0.0"
    assert {name: stat.S_IMODE((root / name).stat().st_mode) for name in modes} == modes
    assert (root / "inner").read_text() == (root / "tools/run").read_text() == "#!/bin/sh"
    assert sorted(os.listdir(root)) == [".codex-plugin", "bin", "inner", "skills", "tools"]
    assert (sorted(os.listdir(root / "skills")), os.listdir(root / "skills/b")) == (["b", "greet"], ["run"])
    assert not any(each.is_symlink() for each in root.rglob("*"))
    assert os.listdir(rig.home / "plugins") == ["cache"]


async def test_a_link_in_a_plugin_does_not_cost_it_its_hooks(rig, server):
    path = marketplace(rig.user, "demo")
    source = write(rig.user / "plugins/demo", {"hooks/hooks.json": HOOKS, "CLAUDE.md": "Rules."})
    (source / "AGENTS.md").symlink_to("CLAUDE.md")
    await install(server, path)
    assert [hook["pluginId"] for hook in (await server("hooks/list", {}))["data"][0]["hooks"]] == ["demo@shop"]


@pytest.mark.differs("Codex follows the link")
async def test_a_repository_cannot_link_a_plugin_to_a_folder_outside(rig, server):
    path = marketplace(rig.cwd, {"name": "demo", "source": "./link", "description": "x"}, "half")
    manifest = rig.cwd / "plugins/half/.codex-plugin/plugin.json"
    manifest.symlink_to(manifest.rename(rig.root / "outside.json"))
    (rig.cwd / "link").symlink_to(write(rig.root / "private", {"key": "secret"}))
    for method in ("plugin/read", "plugin/install"):
        for name in ("demo", "half"):
            with pytest.raises(RpcError, match="a link leads out of it"):
                await server(method, {"marketplacePath": path, "pluginName": name})


async def test_search_ranks_names_before_keywords(rig, server):
    marketplace(rig.user, "tagged", "my-git-tools", "git-extra", "git", "other")
    write(rig.user / "plugins/tagged", plugin_files("tagged", keywords=["Git"]))
    found = await server("plugin/search", {"searchTerm": " GIT "})
    assert [each["plugin"]["name"] for each in found["data"]] == ["git", "git-extra", "my-git-tools", "tagged"]
    for params in ({"searchTerm": "git", "scope": "global"}, {"searchTerm": " "}):
        assert await server("plugin/search", params) == {"data": [], "nextCursor": None}


async def test_an_uninstall_leaves_no_files_once_the_server_has_ended(rig, server):
    path = marketplace(rig.user, "demo")
    write(rig.user / "plugins/demo", {f"data/{number}": "" for number in range(200)})
    await install(server, path)
    await server("plugin/uninstall", {"pluginId": "demo@shop"})
    assert not (rig.home / "plugins/cache/shop/demo").exists()
    await server.close()
    assert not list((rig.home / "plugins").rglob("data/0"))


@pytest.mark.differs("Codex's lists may lag behind an edit")
async def test_a_list_of_the_installed_is_current_and_leaves_no_other_list_behind(rig, server):
    path = marketplace(rig.user, "demo", "offered", "other")
    await server("plugin/install", {"marketplacePath": path, "pluginName": "demo"})

    async def words(method, **params):
        [shop] = (await server(method, params))["marketplaces"]
        return {each["name"]: each["keywords"] for each in shop["plugins"]}

    expected = {"demo": [], "offered": [], "other": []}
    assert await words("plugin/list") == expected
    for name in expected:
        write(rig.user / "plugins" / name, plugin_files(name, keywords=["new"]))
        expected[name] = ["new"]
        shown = await words("plugin/installed", installSuggestionPluginNames=["offered"])
        assert shown == {key: expected[key] for key in ("demo", "offered")}
        assert await words("plugin/list") == expected


async def test_an_install_that_cannot_copy_enables_nothing(rig, server):
    await install(server, path := marketplace(rig.user, "demo", "new"))
    config = rig.home / "config.toml"
    await server(
        "config/value/write", {"keyPath": "plugins.demo@shop.enabled", "value": False, "mergeStrategy": "upsert"}
    )
    before = config.read_text()
    for name in ("demo", "new"):
        write(rig.user / "plugins" / name, {MANIFEST: {"name": name, "version": "../x"}})
        with pytest.raises(RpcError, match="version"):
            await install(server, path, name)
    assert (config.read_text(), await skill_names(server)) == (before, [])


@pytest.mark.differs("Codex caches manifests")
async def test_the_list_follows_every_file_that_may_be_a_manifest(rig, server):
    marketplace(rig.user, "demo")
    (folder := rig.user / "plugins/demo").joinpath(MANIFEST).unlink()
    portable = {"$schema": "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"}
    for name, title, more in (
        (".claude-plugin/plugin.json", "only", {}),
        (MANIFEST, "preferred", {}),
        ("plugin.json", "preferred", {}),
        (
            "plugin.json",
            "portable",
            portable | {"extensions": {"com.openai": {"interface": {"displayName": "portable"}}}},
        ),
        ("plugin.json", "preferred", portable),
        (MANIFEST, "overlaid", {}),
    ):
        write(folder, {name: {"name": "demo", "interface": {"displayName": title}} | more})
        assert (await plugins(server))["demo@shop"]["interface"]["displayName"] == title
