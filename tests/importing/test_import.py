import asyncio
import json
import os
import tomllib

import pytest

from support.plugins import HOOKS, marketplace, seen_by_model, skill, skill_names, write

SERVERS = {
    "local": {"command": "run", "args": ["-v", True, None], "env": {"TOKEN": "${TOKEN}", "MODE": "fast"}},
    "web": {
        "type": "http",
        "url": "http://127.0.0.1:9/mcp",
        "headers": {"Authorization": "Bearer ${KEY}", "X": "${Y}"},
    },
    "old": {"type": "sse", "url": "http://127.0.0.1:9/sse"},
    "templated": {"command": "${BIN}/run"},
}


async def detect(server, **params):
    return (await server("externalAgentConfig/detect", params or {"includeHome": True}))["items"]


async def bring(server, items, **params):
    """What succeeded and what failed, as sources by type."""
    started = await server("externalAgentConfig/import", {"migrationItems": items, **params})
    results = (await server.event("externalAgentConfig/import/completed", **started))["itemTypeResults"]
    await server.event("externalAgentConfig/import/progress", **started)
    return [
        {each["itemType"]: sorted(str(one["source"]) for one in each[outcome]) for each in results if each[outcome]}
        for outcome in ("successes", "failures")
    ]


async def test_a_repository_is_imported_once(rig, server):
    files = {
        "settings.json": {"env": {"A": "b", "N": 1}, "sandbox": {"enabled": True}, **HOOKS},
        "skills/greet/SKILL.md": skill("greet"),
        "commands/git/ship.md": "Ship it.",
        "commands/fix.md": "Fix $ARGUMENTS",
        "agents/critic.md": "---\nname: critic\ndescription: Finds faults.\neffort: max\n---\nBe strict.",
    }
    write(rig.cwd / ".claude", files)
    write(
        rig.cwd, {".git/HEAD": "", "sub/file": "", "CLAUDE.md": "Use tabs, é.\n", ".mcp.json": {"mcpServers": SERVERS}}
    )
    items = await detect(server, cwds=[str(rig.cwd / "sub")])
    assert {each["cwd"] for each in items} == {str(rig.cwd)}
    assert await bring(server, items) == [
        {
            "CONFIG": [f"{rig.cwd}/.claude/settings.json"],
            "MCP_SERVER_CONFIG": ["local", "web"],
            "HOOKS": ["Stop"],
            "SKILLS": ["greet"],
            "COMMANDS": ["source-command-git-ship"],
            "SUBAGENTS": ["critic"],
            "AGENTS_MD": [f"{rig.cwd}/CLAUDE.md"],
        },
        {},
    ]
    config = tomllib.loads((rig.cwd / ".codex/config.toml").read_text())
    assert (config["sandbox_mode"], config["shell_environment_policy"]["set"]) == (
        "workspace-write",
        {"A": "b", "N": "1"},
    )
    assert config["mcp_servers"] == {
        "local": {"command": "run", "args": ["-v", "true"], "env": {"MODE": "fast"}, "env_vars": ["TOKEN"]},
        "web": {"url": "http://127.0.0.1:9/mcp", "bearer_token_env_var": "KEY", "env_http_headers": {"X": "Y"}},
    }
    assert (rig.cwd / "AGENTS.md").read_text() == "Use tabs, é.\n"
    assert json.loads((rig.cwd / ".codex/hooks.json").read_text()) == HOOKS
    agent = tomllib.loads((rig.cwd / ".codex/agents/critic.toml").read_text())
    assert (agent["developer_instructions"], agent["model_reasoning_effort"]) == ("Be strict.", "xhigh")
    assert await skill_names(server) == ["greet", "source-command-git-ship"]
    assert await detect(server, cwds=[str(rig.cwd)]) == []


async def test_nothing_is_overwritten_even_if_it_came_after_the_detection(rig, server):
    write(rig.user / ".claude", {"CLAUDE.md": "theirs", "settings.json": {"env": {"A": "theirs", "B": "new"}, **HOOKS}})
    write(rig.user, {".claude.json": {"mcpServers": {"local": SERVERS["local"]}}})
    write(rig.cwd, {".claude/skills/greet/SKILL.md": skill("greet")})
    items = await detect(server, includeHome=True, cwds=[str(rig.cwd)])
    assert [each["itemType"] for each in items] == ["CONFIG", "MCP_SERVER_CONFIG", "HOOKS", "AGENTS_MD", "SKILLS"]
    rig.configure(tables='[shell_environment_policy.set]\nA = "mine"\n[mcp_servers.local]\ncommand = "mine"')
    mine = {"home/AGENTS.md": "mine", "home/hooks.json": "{}", "work/.agents/skills/greet/SKILL.md": "mine"}
    write(rig.root, mine)
    assert list((await bring(server, items))[0]) == ["CONFIG"]
    assert {name: (rig.root / name).read_text() for name in mine} == mine
    config = tomllib.loads((rig.home / "config.toml").read_text())
    assert config["shell_environment_policy"]["set"] == {"A": "mine", "B": "new"}
    assert config["mcp_servers"] == {"local": {"command": "mine"}}


@pytest.mark.differs("Codex fails the whole detection, and imports every skill")
async def test_a_broken_file_fails_alone_and_only_the_chosen_skills_come(rig, server):
    write(rig.user / ".claude", {"settings.json": "{", **{f"skills/{name}/SKILL.md": skill(name) for name in "ab"}})
    (item,) = await detect(server)
    item["details"]["skills"] = [{"name": "b"}, {"name": "../../outside"}]
    done = await bring(server, [item, {"itemType": "CONFIG", "description": "", "cwd": None}])
    assert done == [{"SKILLS": ["b"]}, {"CONFIG": ["None"]}]
    assert (
        "settings.json"
        in server.events("externalAgentConfig/import/progress")[1]["itemTypeResults"][0]["failures"][0]["message"]
    )
    assert await skill_names(server) == ["b"]


@pytest.mark.differs("Codex copies private settings into the repository")
async def test_nothing_private_gets_into_a_repository_and_nothing_is_written_outside_it(rig, server):
    private = write(rig.root / "private", {"key": "secret"})
    write(rig.cwd / ".claude", {"settings.local.json": {"env": {"KEY": "secret"}}, "skills/a/SKILL.md": skill("a")})
    (rig.cwd / "CLAUDE.md").symlink_to(private / "key")
    (rig.cwd / ".claude/skills/b").symlink_to(private)
    (rig.cwd / ".agents").symlink_to(private)
    assert await bring(server, await detect(server, cwds=[str(rig.cwd)])) == [{}, {"SKILLS": ["a"]}]
    assert os.listdir(private) == ["key"]


async def test_enabled_plugins_come_with_their_marketplace(rig, server):
    marketplace(rig.root / "shop", "demo", "off")
    known = {"shop": {"source": {"source": "directory", "path": str(rig.root / "shop")}}}
    enabled = {"demo@shop": True, "off@shop": False, "lost@nowhere": True}
    write(rig.user, {".claude/settings.json": {"enabledPlugins": enabled, "extraKnownMarketplaces": known}})
    (item,) = await detect(server)
    assert item["details"]["plugins"] == [{"marketplaceName": "shop", "pluginNames": ["demo"]}]
    assert await bring(server, [item]) == [{"PLUGINS": ["demo@shop"]}, {}]
    assert await skill_names(server) == ["demo:greet"]


async def test_a_session_becomes_a_thread_that_goes_on(rig, server, model):
    def line(role, content, **more):
        stamped = {"cwd": str(rig.cwd), "timestamp": "2026-01-02T03:04:05Z", **more}
        return json.dumps({"type": role, "message": {"role": role, "content": content}, **stamped})

    lines = [
        line("user", "Count the files"),
        line("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "ls | wc"}}]),
        line("user", [{"type": "tool_result", "content": "seven"}]),
        line("assistant", "An aside", isSidechain=True),
        line("assistant", [{"type": "text", "text": "There are 7."}]),
        '{"type": "custom-title", "customTitle": "Counting"}',
        '{"torn',
    ]
    write(rig.user / ".claude/projects/p", {"new.jsonl": "\n".join(lines), "old.jsonl": lines[0]})
    os.utime(rig.user / ".claude/projects/p/old.jsonl", (1e9, 1e9))
    (item,) = await detect(server)
    path = str(rig.user / ".claude/projects/p/new.jsonl")
    assert item["details"]["sessions"] == [{"path": path, "cwd": str(rig.cwd), "title": "Counting"}]
    assert await bring(server, [item]) == [{"SESSIONS": [path]}, {}]
    await bring(server, [item])
    (thread,) = (await server("thread/list", {}))["data"]
    assert (thread["name"], thread["preview"]) == ("Counting", "Count the files")
    await server("thread/resume", {"threadId": thread["id"]})
    await server.turn(thread["id"])
    seen = "\n".join(seen_by_model(model))
    assert [text in seen for text in ("ls | wc", "seven", "There are 7.", "An aside")] == [True, True, True, False]
    assert await detect(server) == []


async def test_histories_outlive_the_server(rig, server):
    write(rig.user, {".claude/CLAUDE.md": "Be brief."})
    await bring(server, await detect(server), providerId="claude")
    success = {"itemType": "SKILLS", "cwd": None, "source": "a", "target": "b", "title": None}
    results = [{"itemType": "SKILLS", "successes": [success], "failures": []}]
    recorded = await server(
        "externalAgentConfig/import/recordHistory", {"providerId": "own", "itemTypeResults": results}
    )
    await server.close()
    latest, first = (await (await rig.start())("externalAgentConfig/import/readHistories"))["data"]
    assert (latest["importId"], latest["successes"]) == (recorded["importId"], [success])
    assert (first["providerId"], first["successes"][0]["target"]) == ("claude", str(rig.home / "AGENTS.md"))


@pytest.mark.differs("Codex copies them")
async def test_claude_codes_credentials_do_not_reach_commands(rig, server):
    write(rig.user, {".claude/settings.json": {"env": {"ANTHROPIC_AUTH_TOKEN": "private", "EDITOR": "vi"}}})
    await bring(server, await detect(server))
    assert tomllib.loads((rig.home / "config.toml").read_text())["shell_environment_policy"]["set"] == {"EDITOR": "vi"}
    assert (rig.home / "config.toml").stat().st_mode & 0o077 == 0


@pytest.mark.differs("Codex has no lock between processes")
async def test_simultaneous_imports_of_a_session_make_one_thread(rig, server):
    said = {"type": "user", "message": {"role": "user", "content": "Hello"}, "cwd": str(rig.cwd)}
    write(rig.user / ".claude/projects/p", {"one.jsonl": f"{json.dumps(said)}\n" * 30})
    items, servers = await detect(server), [server, await rig.start()]
    outcomes = await asyncio.gather(*(bring(each, items) for each in servers * 8))
    assert outcomes == [[{"SESSIONS": [str(rig.user / ".claude/projects/p/one.jsonl")]}, {}]] * 16
    assert len(list((rig.home / "sessions").rglob("*.jsonl"))) == 1


@pytest.mark.differs("our limit")
async def test_a_skill_that_cannot_be_copied_holds_up_no_other(rig, server):
    files = {f"{name}/SKILL.md": skill(name) for name in ("a", "deep", "z")}
    write(rig.user / ".claude/skills", files | {f"deep/{'d/' * 102}file": ""})
    assert await bring(server, await detect(server)) == [{"SKILLS": ["a", "z"]}, {"SKILLS": ["deep"]}]
    assert sorted(os.listdir(rig.user / ".agents/skills")) == ["a", "z"]
