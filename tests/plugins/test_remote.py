import io
import json
import tarfile

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply
from support.chatgpt import ACCOUNT_ID
from support.plugins import MANIFEST, cli, marketplace, plugin_files, skill_names, write

CURATED = "openai-curated-remote"
OWNER = {"principal_type": "user", "principal_id": "user-1", "role": "owner", "name": "Ann"}


def names(answer):
    return {each["name"]: [(p["name"], p["installed"]) for p in each["plugins"]] for each in answer["marketplaces"]}


async def test_the_accounts_marketplaces_are_listed_beside_the_local_ones(rig, service):
    marketplace(rig.user, "local")
    for name in "abc":
        service.offer(name, plugin_files(name))
    service.offer("team", {}, scope="WORKSPACE", discoverability="LISTED")
    service.offer("mine", {}, scope="USER")
    service.installed["plugins~b"] = True
    service.route("GET /plugins/featured", [f"a@{CURATED}"])
    client = await rig.start(env=service.env)
    listed = await client("plugin/list", {})
    assert names(listed) == {"shop": [("local", False)], CURATED: [("a", False), ("b", True), ("c", False)]}
    assert listed["featuredPluginIds"] == [f"a@{CURATED}"]
    others = await client("plugin/list", {"marketplaceKinds": ["workspace-directory", "created-by-me-remote"]})
    assert names(others) == {"workspace-directory": [("team", False)], "created-by-me-remote": [("mine", False)]}
    assert names(await client("plugin/installed", {})) == {CURATED: [("b", True)]}
    service.offer("d", {})
    assert ("d", False) in names(await client("plugin/list", {"forceRefetch": True}))[CURATED]


async def test_a_backend_that_is_down_hides_no_local_plugin(rig, service):
    marketplace(rig.user, "local")
    service.route("GET /ps/plugins/list", HttpReply.of_json({}, 500))
    client = await rig.start(env=service.env)
    assert list(names(await client("plugin/list", {}))) == ["shop"]
    with pytest.raises(RpcError, match="500"):
        await client("plugin/list", {"marketplaceKinds": ["workspace-directory"]})


async def test_search_pages_through_the_backend_with_local_matches_first(rig, service, client):
    marketplace(rig.user, "git")
    for name in ("git-a", "git-b", "git-c"):
        service.offer(name, {})
    first = await client("plugin/search", {"searchTerm": "git"})
    second = await client("plugin/search", {"searchTerm": "git", "cursor": first["nextCursor"]})
    assert [each["plugin"]["name"] for each in first["data"] + second["data"]] == ["git", "git-a", "git-b", "git-c"]
    assert second["nextCursor"] is None


async def test_a_remote_plugin_is_read_installed_and_uninstalled(rig, service, client):
    release = {
        "skills": [{"name": "greet", "description": "Greets."}],
        "app_ids": ["mail"],
        "mcp_servers": [{"key": "m"}],
    }
    remote_id = service.offer("demo", plugin_files("demo"), release=release)
    service.route("POST /ps/apps/batch", {"apps": [{"id": "mail", "name": "Mail"}]})
    skill = {"plugin_id": remote_id, "name": "greet", "skill_md_contents": "Hello"}
    service.route(f"GET /ps/plugins/{remote_id}/skills/greet", skill)
    params = {"remoteMarketplaceName": CURATED, "pluginName": remote_id}
    read = (await client("plugin/read", params))["plugin"]
    assert (read["summary"]["id"], read["description"], read["mcpServers"]) == (f"demo@{CURATED}", "About demo", ["m"])
    assert [each["name"] for each in read["skills"] + read["apps"]] == ["greet", "Mail"]
    asked = {"remoteMarketplaceName": CURATED, "remotePluginId": remote_id, "skillName": "greet"}
    assert await client("plugin/skill/read", asked) == {"contents": "Hello"}
    with pytest.raises(RpcError, match="invalid remote plugin id"):
        await client("plugin/skill/read", asked | {"remotePluginId": "../x"})

    installed = await client("plugin/install", params | {"installAttemptId": "attempt-1"})
    assert (installed["authPolicy"], [each["id"] for each in installed["appsNeedingAuth"]]) == ("ON_USE", ["mail"])
    assert service.installed == {remote_id: True}
    assert service.chatgpt.received(f"POST /ps/plugins/{remote_id}/install")[0].json == {
        "install_attempt_id": "attempt-1"
    }
    await client("plugin/reconcile", {})
    assert await skill_names(client) == ["demo:greet"]
    await client("plugin/uninstall", {"pluginId": remote_id})
    assert service.installed == {}
    assert not (rig.home / "plugins/cache" / CURATED / "demo").exists()


async def test_the_account_gets_no_plugin_that_cannot_be_had(service, client):
    for remote_id in (
        service.offer("broken", b"junk"),
        service.offer("barred", plugin_files("barred"), status="DISABLED_BY_ADMIN"),
    ):
        with pytest.raises(RpcError):
            await client("plugin/install", {"remoteMarketplaceName": CURATED, "pluginName": remote_id})
    assert service.installed == {}


async def test_the_commands_reach_the_accounts_plugins(rig, service):
    remote_id = service.offer("demo", plugin_files("demo"))
    added = (await cli(rig, "add", f"demo@{CURATED}", "--json", env=service.env)).json
    assert added["installedPath"] == f"{rig.home}/plugins/cache/{CURATED}/demo/1.0.0"
    (row,) = (await cli(rig, "list", "--json", env=service.env)).json["installed"]
    assert row["source"] == {"source": "remote", "id": remote_id}
    assert (await cli(rig, "remove", f"demo@{CURATED}", env=service.env)).code == 0
    assert service.installed == {}


async def test_a_plugin_is_shared_listed_opened_up_and_withdrawn(rig, service, client):
    marketplace(rig.user, "demo")
    folder = str(rig.user / "plugins/demo")
    remote_id = service.offer("demo", {}, scope="WORKSPACE", discoverability="UNLISTED", share_principals=[OWNER])
    slot = {"file_id": "file-1", "upload_url": f"{service.storage_url}/upload", "etag": "tag"}
    service.route("POST /public/plugins/workspace/upload-url", slot)
    rig.model.routes["PUT /upload"] = HttpReply.of_json({}, 201)
    for path in ("", f"/{remote_id}"):
        service.route(f"POST /public/plugins/workspace{path}", {"plugin_id": remote_id, "share_url": "link"})
    saved = await client("plugin/share/save", {"pluginPath": folder, "discoverability": "UNLISTED"})
    assert (saved["remotePluginId"], saved["shareUrl"]) == (remote_id, "link")
    (upload,) = service.chatgpt.received("PUT /upload")
    with tarfile.open(fileobj=io.BytesIO(upload.body)) as archive:
        assert sorted(each.name for each in archive if each.isfile()) == [MANIFEST, "skills/greet/SKILL.md"]
    everyone = {"principal_type": "workspace", "principal_id": ACCOUNT_ID, "role": "reader"}
    created = {"file_id": "file-1", "etag": "tag", "discoverability": "UNLISTED", "share_targets": [everyone]}
    assert service.chatgpt.received("POST /public/plugins/workspace")[0].json == created
    await client("plugin/share/save", {"pluginPath": folder, "remotePluginId": remote_id})
    assert service.chatgpt.received("POST /public/plugins/workspace/upload-url")[1].json["plugin_id"] == remote_id

    (shared,) = (await client("plugin/share/list", {}))["data"]
    assert (shared["localPluginPath"], shared["plugin"]["shareContext"]["sharePrincipals"][0]["name"]) == (
        folder,
        "Ann",
    )
    (local,) = (await client("plugin/list", {"marketplaceKinds": ["local"]}))["marketplaces"]
    assert local["plugins"][0]["shareContext"]["remotePluginId"] == remote_id

    service.route(f"PUT /ps/plugins/{remote_id}/shares", {"principals": [OWNER], "discoverability": "PRIVATE"})
    target = {"principalType": "user", "principalId": "user-2", "role": "editor"}
    params = {"remotePluginId": remote_id, "discoverability": "PRIVATE", "shareTargets": [target]}
    assert (await client("plugin/share/updateTargets", params))["principals"][0]["principalId"] == "user-1"
    sent = service.chatgpt.received(f"PUT /ps/plugins/{remote_id}/shares")[0].json
    assert sent["targets"] == [{"principal_type": "user", "principal_id": "user-2", "role": "editor"}]

    service.route(f"DELETE /public/plugins/workspace/{remote_id}", HttpReply(b"", 204, {}))
    await client("plugin/share/delete", {"remotePluginId": remote_id})
    assert len(service.chatgpt.received(f"DELETE /public/plugins/workspace/{remote_id}")) == 1
    assert (await client("plugin/share/list", {}))["data"][0]["localPluginPath"] is None


async def test_a_checkout_joins_the_personal_marketplace_and_overwrites_nothing(rig, service, client):
    path = marketplace(rig.user, "taken", name="mine")
    shared = {
        name: service.offer(name, plugin_files(name), scope="WORKSPACE", discoverability="PRIVATE")
        for name in ("demo", "taken")
    }
    assert (await client("plugin/share/checkout", {"remotePluginId": shared["demo"]}))["pluginId"] == "demo@mine"
    write(rig.user, {"plugins/demo/skills/greet/SKILL.md": "edited"})
    await client("plugin/share/checkout", {"remotePluginId": shared["demo"]})
    assert (rig.user / "plugins/demo/skills/greet/SKILL.md").read_text() == "edited"
    with open(path) as file:
        assert [each["name"] for each in json.load(file)["plugins"]] == ["taken", "demo"]
    with pytest.raises(RpcError, match="already exists"):
        await client("plugin/share/checkout", {"remotePluginId": shared["taken"]})
    with pytest.raises(RpcError, match="not available for plugin/share/checkout"):
        await client("plugin/share/checkout", {"remotePluginId": service.offer("public", {})})
