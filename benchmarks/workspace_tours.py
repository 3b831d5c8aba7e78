"""The methods around the chat: files, processes, configuration, accounts and extensions."""

import base64
import itertools
from collections.abc import AsyncIterator

from appserver.testing import HttpReply
from benchmarks.tour import Lap, Tour, touring
from support.mcp_setup import SAMPLE, TINY, http_server, stdio
from support.plugins import HOOKS, commit, git, marketplace, publish, skill, write


@touring()
async def small_files(t: Tour) -> AsyncIterator[Lap]:
    cwd, content = t.rig.cwd, base64.b64encode(t.run.rng.randbytes(t.run.n(4000))).decode()
    write(cwd, {f"src/{word}.py": t.run.prose(50) for word in t.run.words(t.run.n(50))})
    commit(cwd)
    git(cwd, "remote", "add", "origin", str(cwd))
    git(cwd, "fetch", "-q", "origin")
    write(cwd, {f"new/{word}.py": t.run.prose(50) for word in t.run.words(t.run.n(3))})

    async def lap() -> None:
        await t("fs/createDirectory", path=f"{cwd}/made")
        await t("fs/writeFile", path=f"{cwd}/made/file", dataBase64=content)
        await t("fs/readFile", path=f"{cwd}/made/file")
        await t("fs/getMetadata", path=f"{cwd}/made/file")
        await t("fs/readDirectory", path=f"{cwd}/src")
        await t("fs/copy", sourcePath=f"{cwd}/src", destinationPath=f"{cwd}/made/copy", recursive=True)
        await t("fs/remove", path=f"{cwd}/made")
        await t("fs/watch", watchId="w", path=f"{cwd}/src")
        await t("fs/unwatch", watchId="w")
        await t("gitDiffToRemote", cwd=str(cwd))
        assert (await t("fuzzyFileSearch", query="py", roots=[str(cwd)]))["files"]
        await t("fuzzyFileSearch/sessionStart", "fuzzyFileSearch/sessionCompleted", sessionId="s", roots=[str(cwd)])
        await t("fuzzyFileSearch/sessionUpdate", "fuzzyFileSearch/sessionUpdated", sessionId="s", query="py")
        await t("fuzzyFileSearch/sessionStop", sessionId="s")

    yield lap


@touring()
async def processes(t: Tour) -> AsyncIterator[Lap]:
    typed, size = base64.b64encode(b"typed\n").decode(), {"rows": 30, "cols": 90}
    greeter = ["sh", "-c", "echo ready; exec cat"]

    async def lap() -> None:
        await t("command/exec", command=["seq", str(t.run.n(1000))])
        since, on = len(t.server.log), {"processId": t.run.prose(2)}
        running = t.server.send("command/exec", on | {"command": greeter, "tty": True})
        await t.server.event("command/exec/outputDelta", since)
        await t("command/exec/write", "command/exec/outputDelta", **on, deltaBase64=typed)
        await t("command/exec/resize", **on, size=size)
        await t("command/exec/terminate", **on)
        await t.server.result(running, since)
        on = {"processHandle": t.run.prose(2)}
        await t("process/spawn", "process/outputDelta", **on, command=greeter, cwd=str(t.rig.cwd), tty=True)
        await t("process/writeStdin", "process/outputDelta", **on, deltaBase64=typed)
        await t("process/resizePty", **on, size=size)
        await t("process/kill", "process/exited", **on)

    yield lap


@touring()
async def settings(t: Tour) -> AsyncIterator[Lap]:
    trusted = "".join(f'[projects."/{t.run.prose(3)}"]\ntrust_level = "trusted"\n' for _ in range(t.run.n(20)))
    t.run.configure(tables=f'[feedback]\nupload_url = "{t.rig.model.url}/reports"\n{trusted}')
    t.rig.model.routes["POST /reports"] = HttpReply.of_json({})
    gateway = {"type": "customGateway", "name": "Gate", "baseUrl": f"{t.rig.model.url}/v1"}
    switch = itertools.cycle((True, False))

    async def lap() -> None:
        is_on = next(switch)
        edit = {"keyPath": "developer_instructions", "mergeStrategy": "replace"}
        await t("config/value/write", **edit, value=t.run.prose(5))
        await t("config/batchWrite", edits=[edit | {"value": t.run.prose(5)}] * 3)
        await t("experimentalFeature/enablement/set", enablement={"memories": is_on})
        added = await t("modelProvider/config/write", settings=gateway | {"name": t.run.prose(3)})
        for provider_id in (added["provider"]["id"], "scripted"):
            await t("modelProvider/default/set", providerId=provider_id)
        for method in ("config/read", "configRequirements/read", "experimentalFeature/list", "permissionProfile/list"):
            await t(method)
        for method in ("model/list", "modelProvider/list", "modelProvider/capabilities/read"):
            await t(method)
        await t("account/login/start", "account/login/completed", type="apiKey", apiKey="sk-benchmark")
        await t("account/login/cancel", loginId="00000000-0000-0000-0000-000000000000")
        for method in ("account/read", "getAuthStatus", "account/logout", "server/diagnostics"):
            await t(method)
        await t("mock/experimentalMethod")
        await t("feedback/save", savePath=f"{t.rig.cwd}/{t.run.prose(2)}.zip", classification="bug")
        await t("feedback/upload", classification="bug")

    yield lap


@touring("plugins")
async def extensions(t: Tour) -> AsyncIterator[Lap]:
    rig, cwds = t.rig, [str(t.rig.cwd)]
    t.run.configure(tables="[skills.bundled]\nenabled = false")
    write(rig.home, {f"skills/s{n}/SKILL.md": skill(f"s{n}", t.run.prose(20)) for n in range(t.run.n(600))})
    write(rig.home, {"hooks.json": HOOKS})
    shop = {"marketplacePath": marketplace(rig.user, *(f"p{n}" for n in range(t.run.n(286)))), "pluginName": "p0"}
    marketplace(remote := rig.root / "remote", "far", name="remote")
    commit(remote)
    source = publish(rig, remote)
    extra = write(rig.root / "extra", {"more/SKILL.md": skill("more")})

    async def lap() -> None:
        found = len((await t("skills/list", cwds=cwds, forceReload=True))["data"][0]["skills"])
        # Codex stops looking after 2,000 folders.
        assert found == t.run.n(600) or (not t.run.is_ours and 1900 < found <= 2000), found
        for is_enabled in (False, True):
            await t("skills/config/write", name="s0", enabled=is_enabled)
        for roots in ([str(extra)], []):
            await t("skills/extraRoots/set", extraRoots=roots)
        await t("hooks/list", cwds=cwds)
        assert len((await t("plugin/list"))["marketplaces"][0]["plugins"]) == t.run.n(286)
        await t("plugin/search", searchTerm="p1")
        await t("plugin/read", **shop)
        await t("plugin/install", **shop)
        await t("plugin/installed")
        await t("plugin/reconcile")
        await t("plugin/uninstall", pluginId="p0@shop")
        await t("marketplace/add", source=source)
        commit(write(remote, {"README.md": t.run.prose(20)}))
        assert (await t("marketplace/upgrade"))["upgradedRoots"]
        await t("marketplace/remove", marketplaceName="remote")

    yield lap


@touring()
async def importing(t: Tour) -> AsyncIterator[Lap]:
    async def lap() -> None:
        names = t.run.words(t.run.n(10))
        write(t.rig.user, {f".claude/skills/{name}/SKILL.md": skill(name) for name in names})
        items = (await t("externalAgentConfig/detect", includeHome=True))["items"]
        await t("externalAgentConfig/import", "externalAgentConfig/import/completed", migrationItems=items)
        await t("externalAgentConfig/import/recordHistory", providerId="own", itemTypeResults=[])
        await t("externalAgentConfig/import/readHistories")

    yield lap


@touring()
async def mcp(t: Tour) -> AsyncIterator[Lap]:
    async def lap() -> None:
        arguments = {"text": "word ", "times": t.run.n(100)}
        for _ in range(20):
            await t("mcpServer/tool/call", **on, server="tiny", tool="say", arguments=arguments)
        await t("mcpServer/resource/read", **on, server="sdk", uri="note://greeting")
        await t("mcpServerStatus/list", **on)
        await t("mcpServer/oauth/login", name="guarded")
        await t("config/mcpServer/reload")

    async with http_server("oauth") as url:
        servers = stdio("tiny", TINY) + stdio("sdk", SAMPLE) + f'[mcp_servers.guarded]\nurl = "{url}"\n'
        t.run.configure('mcp_oauth_credentials_store = "file"', servers)
        on = {"threadId": await t.server.thread()}
        yield lap


WORKLOADS = (small_files, processes, settings, extensions, importing, mcp)
