import os
import tomllib

import pytest

from appserver.protocol.errors import RpcError
from support.plugins import MANIFEST, seen_by_model, skill, skill_names, write


async def listing(server, **params):
    return (await server("skills/list", {"forceReload": True, **params}))["data"][0]


async def test_skills_are_found_in_every_root(rig, server):
    write(rig.home, {"skills/own/SKILL.md": skill("own"), "skills/.hidden/SKILL.md": skill("hidden")})
    write(rig.user, {".agents/skills/group/deep/SKILL.md": skill("deep")})
    write(rig.user / ".agents/skills/kit", {MANIFEST: {"name": "kit"}, "skills/tool/SKILL.md": skill("tool")})
    write(rig.cwd, {".git/HEAD": "", ".agents/skills/top/SKILL.md": skill("top")})
    write(
        rig.cwd, {"sub/.codex/skills/near/SKILL.md": skill("near"), "other/.agents/skills/far/SKILL.md": skill("far")}
    )
    write(rig.root, {"extra/more/SKILL.md": skill("more"), "elsewhere/SKILL.md": skill("linked")})
    (rig.home / "skills/link").symlink_to(rig.root / "elsewhere")
    (rig.home / "skills/own/loop").symlink_to(rig.home / "skills")
    await server("skills/extraRoots/set", {"extraRoots": [str(rig.root / "extra"), str(rig.root / "missing")]})
    await server.event("skills/changed")
    found = await listing(server, cwds=[str(rig.cwd / "sub")])
    assert [(each["scope"], each["name"]) for each in found["skills"]] == [
        *(("repo", name) for name in ("near", "top")),
        *(("user", name) for name in ("deep", "kit:tool", "linked", "more", "own")),
    ]
    assert found["skills"][4]["path"] == str(rig.root / "elsewhere/SKILL.md")
    await server("skills/extraRoots/set", {"extraRoots": []})
    assert "more" not in await skill_names(server)


async def test_a_broken_skill_is_reported_and_hides_no_other(rig, server):
    broken = {"bare": "text", "mute": "---\nname: x\n---\n", "long": skill("n" * 65), "yaml": "---\na: 'b\n---\n"}
    write(rig.home / "skills", {f"{name}/SKILL.md": text for name, text in {**broken, "good": skill("good")}.items()})
    found = await listing(server)
    assert [each["name"] for each in found["skills"]] == ["good"]
    errors = {each["path"].split("/")[-2]: each["message"] for each in found["errors"]}
    assert errors.pop("yaml").startswith("invalid YAML")
    assert errors == {
        "bare": "missing YAML frontmatter delimited by ---",
        "mute": "missing field `description`",
        "long": "invalid name: exceeds maximum length of 64 characters",
    }


async def test_headers_and_metadata_are_read_as_authors_write_them(rig, server):
    extras = """interface: {display_name: Rich,
  icon_small: ./assets/a.png, icon_large: ../../b.png, brand_color: '#00ff00'}
dependencies:
  tools: [{type: mcp, value: docs}, {type: mcp}]"""
    files = {
        "a/SKILL.md": "---\r\nname: a\r\ndescription: Use when: café\r\ntags:\r\n  - x\r\n---\r\n",
        "b/SKILL.md": "---\ndescription: >\n  two\n  lines\nmetadata:\n  short-description: brief\n---\n",
        "b/agents/openai.yaml": extras,
        "c/SKILL.md": '---\nname: "c"\ndescription: plain # remark\n---\n',
    }
    write(rig.home / "skills", files)
    a, b, c = (await listing(server))["skills"]
    assert [each["description"] for each in (a, b, c)] == ["Use when: café", "two lines", "plain"]
    assert (b["name"], b["shortDescription"], c["name"]) == ("b", "brief", "c")
    assert b["dependencies"] == {"tools": [{"type": "mcp", "value": "docs"}]}
    assert {key: value for key, value in b["interface"].items() if value} == {
        "displayName": "Rich",
        "iconSmall": str(rig.home / "skills/b/assets/a.png"),
        "brandColor": "#00ff00",
    }


@pytest.mark.differs("Codex rejects a byte order mark")
async def test_odd_files_neither_hang_nor_crash_the_listing(rig, server):
    nested = f"---\ndescription: x\na: {'[' * 30_000}{']' * 30_000}\n---\n"
    files = {"bom": "\ufeff" + skill("bom"), "wide": skill("wide").encode("utf-16"), "deep": nested, "bin": b"\xff\0"}
    write(rig.home / "skills", {f"{name}/SKILL.md": text for name, text in files.items()})
    write(rig.home / "skills" / os.fsdecode(b"\xff"), {"SKILL.md": skill("unnameable")})
    (rig.home / "skills/pipe").mkdir()
    os.mkfifo(rig.home / "skills/pipe/SKILL.md")
    found = await listing(server)
    assert [each["name"] for each in found["skills"]] == ["bom", "wide"]
    assert [each["path"].split("/")[-2] for each in found["errors"]] == ["bin", "deep", "pipe"]


async def test_skills_turn_off_and_on_by_name_or_path(rig, server):
    write(rig.home / "skills", {f"{name}/SKILL.md": skill(name) for name in "abc"})
    path = str(rig.home / "skills/b/SKILL.md")
    assert await server("skills/config/write", {"name": "a", "enabled": False}) == {"effectiveEnabled": False}
    await server("skills/config/write", {"path": path, "enabled": False})
    assert await skill_names(server) == ["c"]
    stored = tomllib.loads((rig.home / "config.toml").read_text())["skills"]["config"]
    assert stored == [{"name": "a", "enabled": False}, {"path": path, "enabled": False}]
    await server("skills/config/write", {"name": "a", "enabled": True})
    assert await skill_names(server) == ["a", "c"]
    with pytest.raises(RpcError, match="exactly one of path or name"):
        await server("skills/config/write", {"name": "a", "path": path, "enabled": True})


@pytest.mark.differs("Codex says that the skill is on, and leaves it off")
async def test_a_skill_turned_off_by_name_can_be_turned_on_by_path(rig, server):
    write(rig.home, {"skills/a/SKILL.md": skill("a")})
    await server("skills/config/write", {"name": "a", "enabled": False})
    await server("skills/config/write", {"path": str(rig.home / "skills/a/SKILL.md"), "enabled": True})
    assert await skill_names(server) == ["a"]


@pytest.mark.differs("Codex watches only for threads, and waits ten seconds")
async def test_changes_are_announced_and_listed(rig, server):
    assert await skill_names(server) == []
    for description in ("First.", "Second, longer.", "Third and longest."):
        since = len(server.log)
        write(rig.cwd, {".agents/skills/new/SKILL.md": skill("new", description)})
        while [each["description"] for each in (await listing(server, forceReload=False))["skills"]] != [description]:
            await server.event("skills/changed", since)
            since = len(server.log)
    since = len(server.log)
    (rig.cwd / ".agents/skills/new/SKILL.md").unlink()
    await server.event("skills/changed", since)
    assert (await listing(server, forceReload=False))["skills"] == []


async def test_the_model_sees_the_catalogue_and_the_bodies_that_are_called_up(rig, server, model):
    names = ("named", "picked", "linked", "idle", "off", "secret")
    write(rig.home / "skills", {f"{name}/SKILL.md": skill(name, f"Summary of {name}.") for name in names})
    write(rig.home, {"skills/secret/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false"})
    await server("skills/config/write", {"name": "off", "enabled": False})
    text = f"Use $named, $off and $secret with $HOME, and [$linked]({rig.home}/skills/linked/SKILL.md)"
    picked = {"type": "skill", "name": "picked", "path": str(rig.home / "skills/picked/SKILL.md")}
    await server.turn(await server.thread(), input=[{"type": "text", "text": text}, picked])
    seen = "\n".join(seen_by_model(model))
    assert [name for name in names if f"Summary of {name}. (" in seen] == ["named", "picked", "linked", "idle"]
    assert [name for name in names if f"The body of {name}." in seen] == ["named", "picked", "linked", "secret"]


@pytest.mark.differs("the wording is ours")
async def test_the_catalogue_is_sent_once_keeps_to_its_budget_and_follows_changes(rig, model):
    rig.configure(tables="[skills]\nmax_context_tokens = 500")
    write(rig.home / "skills", {f"s{index}/SKILL.md": skill(f"s{index}", "Word " * 100) for index in range(50)})
    server = await rig.start()
    thread = await server.thread()

    async def catalogues():
        await server.turn(thread)
        return [text for text in seen_by_model(model) if text.startswith("<skills_instructions>")]

    (first,) = await catalogues()
    assert len(first) < 3000 and "more skills are not listed" in first
    assert await catalogues() == [first]
    (rig.home / "skills").rename(rig.root / "gone")
    assert "no longer applies" in (await catalogues())[1]


@pytest.mark.differs("reads Python's import log")
async def test_a_turn_with_nothing_configured_imports_no_extension(rig):
    server = await rig.start(env={"PYTHONVERBOSE": "1"})
    assert (await server.turn(await server.thread()))["status"] == "completed"
    await server.close()
    log = rig.root / "stderr.log"
    imported = [line for line in log.read_text().splitlines() if line.startswith("import 'appserver.")]
    log.write_text("")
    assert any("appserver.agent.loop" in line for line in imported)
    assert [line for line in imported if "appserver.extensions" in line] == []
