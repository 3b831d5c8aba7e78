import pytest

from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply
from support.chatgpt import HostedApps, app_tool
from support.plugins import marketplace, write


@pytest.fixture(autouse=True)
def _apps(service):
    def directory(request):
        if "token" not in request.query:
            return {"apps": [{"id": "cal", "name": "My Calendar"}], "nextToken": "more"}
        return {"apps": [{"id": "mail", "name": "Mail"}, {"id": "x", "name": "X", "visibility": "HIDDEN"}]}

    described = {"id": "cal", "name": "My Calendar", "tools": [{"name": "add", "description": "Adds."}]}
    HostedApps(service.chatgpt, app_tool("mail", "send"))
    service.route("GET /connectors/directory/list", directory)
    service.route("POST /ps/apps/batch", {"apps": [described]})


async def test_apps_are_listed_with_the_connected_ones_first(rig, service):
    rig.configure(tables="[apps.cal]\nenabled = false")
    client = await rig.start(env=service.env)
    first = await client("app/list", {"limit": 1, "forceRefetch": True})
    second = await client("app/list", {"cursor": first["nextCursor"]})
    apps = first["data"] + second["data"]
    assert [(each["id"], each["isAccessible"], each["isEnabled"]) for each in apps] == [
        ("mail", True, True),
        ("cal", False, False),
    ]
    assert (apps[1]["installUrl"], second["nextCursor"]) == ("https://chatgpt.com/apps/my-calendar/cal", None)
    await client.event("app/list/updated", data=apps)
    with pytest.raises(RpcError, match="cursor 9 exceeds total apps 2"):
        await client("app/list", {"cursor": "9"})


async def test_a_plugins_apps_are_named_and_the_unconnected_ones_need_auth(rig, client):
    path = marketplace(rig.user, "demo")
    write(rig.user / "plugins/demo", {".app.json": {"apps": {name: {"id": name} for name in ("cal", "mail")}}})
    installed = await client("plugin/install", {"marketplacePath": path, "pluginName": "demo"})
    assert [each["name"] for each in installed["appsNeedingAuth"]] == ["My Calendar"]
    read = await client("app/read", {"appIds": ["none", "cal", "cal"], "includeTools": True})
    (app,) = read["apps"]
    assert (app["pluginDisplayNames"], app["toolSummaries"][0]["name"], read["missingAppIds"]) == (
        ["demo"],
        "add",
        ["none"],
    )


async def test_without_an_account_there_are_no_apps(rig):
    (rig.home / "auth.json").unlink()
    server = await rig.start()
    assert await server("app/list", {}) == {"data": [], "nextCursor": None}
    assert await server("app/installed", {}) == {"apps": []}
    assert await server("app/read", {"appIds": ["cal"]}) == {"apps": [], "missingAppIds": ["cal"]}


async def test_connected_apps_are_kept_until_a_refresh_is_forced(rig, client):
    connected = {"apps": [{"id": "mail", "runtimeName": "Mail", "enabled": True, "callable": True}]}
    assert await client("app/installed", {"forceRefresh": True}) == connected
    rig.model.routes["POST /backend/api/codex/ps/mcp"] = HttpReply(b"", 400, {})
    with pytest.raises(RpcError, match="failed to refresh installed connector runtime state"):
        await client("app/installed", {"forceRefresh": True})
    assert await client("app/installed", {}) == connected
