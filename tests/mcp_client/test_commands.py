import json
import subprocess

from support.reference import CODEX


def run(rig, *arguments, command=None, check=True):
    argv = [*(command or rig.command), "mcp", *arguments]
    return subprocess.run(argv, env=rig.env, cwd=rig.cwd, capture_output=True, text=True, check=check)


async def test_add_list_and_remove_agree_with_codex(rig):
    rig.configure("# mine")
    assert "Added global MCP server 'a'." in run(rig, "add", "a", "--env", "K=V=1", "--", "npx", "-y", "--url").stdout
    run(rig, "add", "b.c", "--url", f"{rig.model.url}/mcp", "--bearer-token-env-var", "T")
    listed = json.loads(run(rig, "list", "--json").stdout)
    assert listed == json.loads(run(rig, "list", "--json", command=[CODEX]).stdout)
    assert (listed[0]["transport"]["args"], listed[0]["transport"]["env"]) == (["-y", "--url"], {"K": "V=1"})
    assert run(rig, "get", "a", "--json").stdout == run(rig, "get", "a", "--json", command=[CODEX]).stdout
    assert not json.loads(run(rig, "get", "a", "--json", "-c", "mcp_servers.a.enabled=false").stdout)["enabled"]
    for shown in (run(rig, "list").stdout, run(rig, "get", "a").stdout):
        assert "K=*****" in shown
        assert "V=1" not in shown

    assert "Removed global MCP server 'a'." in run(rig, "remove", "a").stdout
    assert "No MCP server named 'a' found." in run(rig, "remove", "a").stdout
    assert "# mine" in (rig.home / "config.toml").read_text()


async def test_bad_input_changes_nothing(rig):
    before = (rig.home / "config.toml").read_text()
    assert "invalid server name" in run(rig, "add", "a b", "--", "x", check=False).stderr
    assert "KEY=VALUE" in run(rig, "add", "a", "--env", "K", "--", "x", check=False).stderr
    assert run(rig, "add", "a", check=False).returncode == 2
    assert "No MCP server named 'a' found." in run(rig, "login", "a", check=False).stderr
    assert (rig.home / "config.toml").read_text() == before


async def test_options_after_the_servers_command_are_its_own(rig):
    run(rig, "add", "--env", "A=1", "a", "--env=B=2", "sh", "-c", "x=1", "--env", "C=3")
    shown = json.loads(run(rig, "-c", "mcp_servers.a.enabled=false", "get", "a", "--json").stdout)
    assert not shown["enabled"]
    assert shown["transport"]["args"] == ["-c", "x=1", "--env", "C=3"]
    assert shown["transport"]["env"] == {"A": "1", "B": "2"}
