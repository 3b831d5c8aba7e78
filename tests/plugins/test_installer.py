"""What `fclt setup codex-plugin` does and checks, on a plugin of the same shape as its own."""

import os
import shutil
import stat
import sys
from pathlib import Path

import pytest

from support.mcp_setup import offered
from support.plugins import marketplace, plugin_files, run, seen_by_model, write
from support.reference import CODEX

SKILLS = ["kit-evolve", "kit-review", "kit-setup", "kit-write"]
TOOLS = [f"kit_{number:02}" for number in range(15)]
SERVER = """
import json, os, sys
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "kit", "version": "1"}}
tools = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in os.environ["TOOLS"].split()]}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"initialize": hello, "tools/list": tools}.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def payload(root):
    """Every name, type, mode and byte. The installer refuses a cached tree that differs in any."""
    entries = {str(path.relative_to(root)): (path, path.lstat().st_mode) for path in (root, *root.rglob("*"))}
    return {name: (mode, stat.S_ISREG(mode) and path.read_bytes()) for name, (path, mode) in entries.items()}


def lay_out(rig, version, folder_mode):
    launch = {"command": sys.executable, "args": ["./scripts/mcp.py"], "env": {"TOOLS": " ".join(TOOLS)}, "cwd": "."}
    files = plugin_files("kit", version, SKILLS, mcpServers="./.mcp.json")
    files |= {".mcp.json": {"mcpServers": {"kit": launch}}, "scripts/mcp.py": SERVER, "assets/mark.png": b"\x89PNG\r\n"}
    shutil.rmtree(source := rig.user / "plugins/kit", ignore_errors=True)
    (write(source, files) / "scripts/mcp.py").chmod(0o755)
    for folder, _, _ in os.walk(source):
        os.chmod(folder, folder_mode)
    policy = {"installation": "AVAILABLE", "authentication": "ON_INSTALL"}
    entry = {"name": "kit", "source": {"source": "local", "path": "./plugins/kit"}, "policy": policy}
    marketplace(rig.user, entry | {"category": "Productivity"}, name="own-local")
    return source


@pytest.mark.parametrize("folder_mode", [0o755, pytest.param(0o775, marks=pytest.mark.differs("modes are kept"))])
async def test_an_installer_that_calls_codex_gets_its_skills_and_tools_into_a_thread(rig, model, folder_mode):
    codex = rig.root / "codex"
    codex.symlink_to(CODEX if rig.command[0] == CODEX else Path(sys.executable).with_name("appserver"))
    home = rig.home.rename(rig.user / ".codex")
    env = {"CODEX_HOME": str(home)}
    for version in ("1.0.0", "1.1.0"):
        source, cached = lay_out(rig, version, folder_mode), home / "plugins/cache/own-local/kit" / version
        identity = {"pluginId": "kit@own-local", "name": "kit", "marketplaceName": "own-local", "version": version}
        added = (await run(rig, codex, "plugin", "add", "kit@own-local", "--json", env=env)).json
        assert (identity | {"installedPath": str(cached)}).items() <= added.items()
        listed = (await run(rig, codex, "plugin", "list", "--marketplace", "own-local", "--json", env=env)).json
        assert (identity | {"installed": True, "enabled": True}).items() <= listed["installed"][0].items()
        assert payload(cached) == payload(source)

    server = await rig.start(command=[str(codex)], env=env)
    thread = await server.thread()
    await server("mcpServerStatus/list", {"threadId": thread})
    await server.turn(thread)
    assert offered(model.requests[-1]) == {"mcp__kit": TOOLS}
    assert [name for name in SKILLS if f"kit:{name}" in "".join(seen_by_model(model))] == SKILLS
