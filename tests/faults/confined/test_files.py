"""Every file that the server parses, damaged at random: a result or a refusal, and never a traceback or a hang."""

import json
import os
import shutil
import tomllib

import pytest
import tomli_w

from appserver.testing import respond, shell
from support.chatgpt import sign_in
from support.effort import rounds, seeded
from support.faults import Findings, attempt, settle, start_enclosed
from support.history import coding_turn, path_of, write_rollout
from support.inventing import misshapen
from support.plugins import MANIFEST, MARKETPLACE_FILE, plugin_files, skill, write
from support.turns import said

SCRAPS = [b"\0", b"\xff", b"\xef\xbb\xbf", b"\r", b"\n", b'"', b"\\", b"\\ud800", b"\\u0000", b"1e999", b"9" * 5000]
SCRAPS += [b"[" * 5000, b'{"a":' * 5000, b"(" * 5000, b"[z-a]", b"*", b"&a ", b"!!", b"${", b"-", b"../", b"NaN"]
HOOKS = {"hooks": {"Stop": [{"matcher": "a|b", "hooks": [{"type": "command", "command": "true", "timeout": 5}]}]}}
SERVERS = {"mcpServers": {"a": {"command": "true", "args": ["a"], "env": {"A": "${B}"}, "cwd": ".", "enabled": False}}}
CONFIG = """model_reasoning_effort = "low"
model_context_window = 100000
project_root_markers = [".git"]
project_doc_fallback_filenames = ["A.md"]
default_permissions = "a"
notify = ["true"]
features = {memories = false}
agents = {max_threads = 2, a = {description = "a"}}
permissions.a = {extends = ":workspace", filesystem = {"/var/tmp/*.a" = "deny"}, network = {enabled = false}}
shell_environment_policy = {inherit = "core", exclude = ["A*"], set = {A = "b"}}
skills.config = [{name = "a", enabled = false}]
mcp_servers.a = {command = "true", args = ["a"], env = {A = "b"}, startup_timeout_sec = 1, enabled_tools = ["a"]}
plugins."demo@shop" = {enabled = true}
hooks.Stop = [{hooks = [{type = "command", command = "true"}]}]
profiles.a = {model = "a"}
"""


def damaged(chance, name, data):
    if chance.random() < 0.6 and name.endswith((".json", ".jsonl", ".toml")):
        if name.endswith(".toml"):
            try:
                return tomli_w.dumps(misshapen(chance, tomllib.loads(data.decode()))).encode()
            except (TypeError, ValueError, AttributeError):
                return b""
        lines = data.splitlines()
        at = chance.randrange(len(lines))
        lines[at] = json.dumps(misshapen(chance, json.loads(lines[at])), separators=(",", ":")).encode()
        return b"\n".join([*lines, b""])
    at = chance.randrange(len(data))
    rest = chance.choice([data[at:], data[at:], data[at + 1 :], data[chance.randrange(len(data)) :], b""])
    return data[:at] + chance.choice(SCRAPS) + rest


async def turn(server, thread=None):
    since = len(server.log)
    if started := thread or await attempt(server, "thread/start", {"cwd": server.cwd, "approvalPolicy": "never"}):
        on_it = {"threadId": thread or started["thread"]["id"]}
        await attempt(server, "turn/start", on_it | {"input": said("use $a and $demo:greet")})
        await settle(server, since)
        await attempt(server, "thread/unsubscribe", on_it)


async def settings(rig, server):
    base = (rig.home / "config.toml").read_text()
    write(rig.home, {"config.toml": CONFIG + base, "hooks.json": HOOKS, "AGENTS.md": "Be brief.\n"})
    rules = 'prefix_rule(["git", ["a", "b"]], decision="prompt", match=["git a"])\n'
    write(rig.home, {"rules/a.rules": rules, "agents/b.toml": 'name = "b"\ndescription = "b"\nmodel = "b"\n'})
    write(rig.cwd, {".git/HEAD": "ref: refs/heads/a\n", ".git/packed-refs": f"{'a' * 40} refs/heads/a\n", "a/b": ""})
    write(rig.cwd, {".git/config": '[remote "origin"]\n\turl = /a\n', ".gitignore": "*.[oa]\n!/a/**/[[:digit:]]\n"})
    sign_in(rig)

    async def use():
        for method in ("config/read", "hooks/list", "skills/list", "account/read", "permissionProfile/list"):
            await attempt(server, method, {})
        await attempt(server, "config/value/write", {"keyPath": "desktop.a", "value": 1, "mergeStrategy": "upsert"})
        await attempt(server, "fuzzyFileSearch", {"query": "a", "roots": [server.cwd]})
        rig.model.script.clear()
        rig.model.will(respond(shell("true")))
        await turn(server)

    own = [rig.home / name for name in ("hooks.json", "AGENTS.md", "rules/a.rules", "agents/b.toml", "auth.json")]
    return [*[rig.home / "config.toml"] * 8, *own, *rig.cwd.glob(".git/*"), rig.cwd / ".gitignore"], use


async def plugins(rig, server):
    interface = {"displayName": "a", "defaultPrompt": ["a"], "logo": "./a.png", "capabilities": ["a"]}
    files = plugin_files("demo", interface=interface, keywords=["a"], author={"name": "a"}, hooks="./hooks/hooks.json")
    files |= {"hooks/hooks.json": HOOKS, ".mcp.json": SERVERS, ".app.json": {"apps": {"a": {"id": "a"}}}}
    files["skills/greet/agents/openai.yaml"] = "interface:\n  display_name: a\ndependencies:\n  tools:\n  - type: mcp\n"
    files["commands/a.md"] = "---\ndescription: a\n---\nDo it.\n"
    demo = write(rig.user / "plugins/demo", files)
    entry = {"name": "demo", "source": {"source": "local", "path": "./plugins/demo"}, "category": "a"}
    entry["policy"] = {"installation": "AVAILABLE", "authentication": "ON_USE", "products": ["CODEX"]}
    shop = write(rig.user, {MARKETPLACE_FILE: {"name": "shop", "interface": interface, "plugins": [entry]}})
    named = {"marketplacePath": str(shop / MARKETPLACE_FILE), "pluginName": "demo"}

    async def use():
        for method in ("list", "read", "install", "installed", "search", "reconcile"):
            await attempt(server, f"plugin/{method}", named | {"searchTerm": "a"})
        for method in ("skills/list", "hooks/list", "mcpServerStatus/list"):
            await attempt(server, method, {"forceReload": True})
        await turn(server)

    return [*[shop / MARKETPLACE_FILE, demo / MANIFEST] * 2, *(demo / name for name in files)], use


async def imports(rig, server):
    content = [{"type": "text", "text": "a"}, {"type": "tool_use", "name": "a", "input": {}}]
    content.append({"type": "tool_result", "content": [{"type": "text", "text": "a"}]})
    stamp = {"cwd": str(rig.cwd), "timestamp": "2026-01-02T03:04:05Z"}
    session = [{"type": role, "message": {"role": role, "content": content}, **stamp} for role in ("user", "assistant")]
    files = {
        ".claude/settings.json": {"env": {"A": "b"}, "sandbox": {"enabled": True}, "enabledPlugins": {}, **HOOKS},
        ".claude.json": SERVERS,
        ".claude/skills/a/SKILL.md": skill("a"),
        ".claude/agents/a.md": "---\nname: a\ndescription: a\neffort: max\n---\nBe strict.",
        ".claude/projects/a/b.jsonl": "".join(f"{json.dumps(each)}\n" for each in session),
    }
    write(rig.user, files)

    async def use():
        if found := await attempt(server, "externalAgentConfig/detect", {"includeHome": True}):
            started = await attempt(server, "externalAgentConfig/import", {"migrationItems": found["items"]})
            if started and found["items"]:
                await server.event("externalAgentConfig/import/completed", **started)
        rig.configure()
        for folder in (rig.home / "agents", rig.user / ".agents"):
            shutil.rmtree(folder, ignore_errors=True)
        (rig.home / "hooks.json").unlink(missing_ok=True)

    return [rig.user / name for name in files], use


async def history(rig, server):
    thread = await server.thread()
    await coding_turn(rig, server, thread)
    await server("thread/compact/start", {"threadId": thread})
    await server.turn(thread)
    await settle(server)
    await server("thread/name/set", {"threadId": thread, "name": "a"})
    path = await path_of(server, thread)
    await server.close()
    old, old_path = write_rollout(rig)

    async def use():
        reader = await start_enclosed(rig)
        await reader("thread/list", {})
        await reader("thread/search", {"searchTerm": "e"})
        for each in (thread, old):
            for method in ("read", "turns/list", "items/list", "timeline/list", "searchOccurrences", "fork", "resume"):
                params = {"threadId": each, "includeTurns": True, "searchTerm": "e"}
                await attempt(reader, f"thread/{method}", params)
            await attempt(reader, "agentSession/subscribe", {"threadId": each, "afterSequence": 0})
            await turn(reader, each)
            await attempt(reader, "thread/rollback", {"threadId": each, "numTurns": 2})
        await reader.close()
        # What damaged lines hold may be no valid message.
        reader.log.clear()

    return [path, path, path, old_path, rig.home / "session_index.jsonl"], use


@pytest.mark.parametrize(("kind", "count"), [(settings, 40), (plugins, 30), (imports, 30), (history, 6)])
async def test_any_damage_gives_a_result_or_a_refusal(rig, kind, count):
    chance, findings, server = seeded(kind.__name__), Findings(rig), await start_enclosed(rig)
    paths, use = await kind(rig, server)
    whole = {path: path.read_bytes() for path in paths}
    for _ in range(rounds(count)):
        path = chance.choice(sorted(paths))
        for each, data in whole.items():
            if not each.is_file() or each.read_bytes() != data:
                each.unlink(missing_ok=True)
                each.write_bytes(data)
        if chance.random() < 0.08:
            path.unlink()
            os.mkfifo(path)
            cause = path.name, "a FIFO"
        else:
            path.write_bytes(data := damaged(chance, path.name, whole[path]))
            at = next((at for at, byte in enumerate(data) if whole[path][at : at + 1] != bytes([byte])), len(data))
            cause = path.name, data[max(0, at - 100) : at + 100]
        try:
            await use()
        except (TimeoutError, EOFError) as error:
            findings.add(f"no answer to {[*rig.servers[-1].methods.values()][-1]}: {type(error).__name__}", cause)
            await rig.servers[-1].kill()
            break
        findings.look(cause)
        rig.model.received.clear()
    print(f"figures: {rounds(count)} damaged files of {kind.__name__}")
    findings.check()
