import asyncio
import os
import subprocess

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply
from support.limits import Capped


def trust(path, level="trusted"):
    return f'[projects."{path}"]\ntrust_level = "{level}"\n'


def project_config(folder, content):
    (folder / ".codex").mkdir(parents=True)
    (folder / ".codex/config.toml").write_text(content)


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


async def test_each_value_names_the_layer_that_it_comes_from(rig):
    git(rig.cwd, "init")
    project_config(rig.cwd, 'model = "root"\nreview_model = "root"\nservice_tier = "root"\n')
    project_config(rig.cwd / "sub", 'model = "sub"\nmodel_instructions_file = "../notes.md"\n')
    (rig.cwd / "sub/notes.md").write_text("Be brief.")
    rig.configure('notify = ["a", "b"]', trust(rig.cwd))
    server = await rig.start("-c", "service_tier=flex")
    read = await server("config/read", {"cwd": str(rig.cwd / "sub"), "includeLayers": True})

    config, origins = read["config"], {key: each["name"] for key, each in read["origins"].items()}
    assert (config["model"], config["review_model"], config["service_tier"]) == ("sub", "root", "flex")
    assert config["model_instructions_file"] == str(rig.cwd / "sub/notes.md")
    assert config["sandbox_mode"] is None
    assert origins["model"] == {"type": "project", "dotCodexFolder": str(rig.cwd / "sub/.codex")}
    assert origins["service_tier"] == {"type": "sessionFlags"}
    assert origins["notify.1"] == {"type": "user", "file": str(rig.home / "config.toml"), "profile": None}
    assert [each["name"]["type"] for each in read["layers"]] == ["sessionFlags", "project", "project", "user", "system"]
    assert (await server("config/read", {}))["config"]["model"] == "scripted"


async def test_a_changed_file_counts_at_once(rig):
    rig.configure("", trust(rig.cwd))
    server = await rig.start()

    async def model():
        return (await server("config/read", {"cwd": str(rig.cwd)}))["config"]["model"]

    assert await model() == "scripted"
    project_config(rig.cwd, 'model = "new"')
    assert await model() == "new"
    (rig.cwd / ".codex/config.toml").write_text('model = "newer"')
    assert await model() == "newer"
    rig.configure("", trust(rig.cwd, "untrusted"))
    assert await model() == "scripted"


async def test_an_untrusted_project_is_shown_and_ignored(rig):
    project_config(rig.cwd, 'sandbox_mode = "danger-full-access"\n' + trust(rig.cwd))
    server = await rig.start()
    read = await server("config/read", {"cwd": str(rig.cwd), "includeLayers": True})
    assert read["config"]["sandbox_mode"] is None
    (layer,) = (each for each in read["layers"] if each["name"]["type"] == "project")
    assert "as a trusted project" in layer["disabledReason"]
    assert str(rig.cwd / ".codex") in (await server.event("configWarning"))["summary"]
    assert (await server("thread/start", {}))["sandbox"]["type"] == "readOnly"


@pytest.mark.differs("only the user grants trust")
async def test_a_writable_thread_does_not_make_its_project_trusted(rig, server):
    git(rig.cwd, "init")
    project_config(rig.cwd, 'model = "theirs"')
    before = (rig.home / "config.toml").read_text()
    await server.turn(await server.thread(sandbox="workspace-write"))
    assert (await server("thread/start", {"cwd": str(rig.cwd)}))["model"] == "scripted"
    assert (rig.home / "config.toml").read_text() == before


async def test_a_project_cannot_redirect_credentials(rig):
    project_config(rig.cwd, 'openai_base_url = "http://127.0.0.1:9"\n[model_providers.scripted]\nbase_url = "x"\n')
    rig.configure("", trust(rig.cwd))
    server = await rig.start()
    config = (await server("config/read", {"cwd": str(rig.cwd)}))["config"]
    assert config["openai_base_url"] is None
    assert config["model_providers"]["scripted"]["base_url"] == f"{rig.model.url}/v1"
    assert "openai_base_url" in (await server.event("configWarning"))["summary"]


async def test_a_worktree_shares_its_repositorys_trust_and_an_impostor_does_not(rig):
    git(rig.cwd, "init")
    git(rig.cwd, "commit", "--allow-empty", "-m", "first")
    git(rig.cwd, "worktree", "add", str(rig.root / "linked"))
    for name in ("linked", "impostor"):
        project_config(rig.root / name, 'model = "project"')
    (rig.root / "impostor/.git").write_text((rig.root / "linked/.git").read_text())
    rig.configure("", trust(rig.cwd))
    server = await rig.start()
    for name, model in (("linked", "project"), ("impostor", "scripted")):
        assert (await server("config/read", {"cwd": str(rig.root / name)}))["config"]["model"] == model


@pytest.mark.differs("Codex's server refuses `profile`")
async def test_a_profile_is_a_file_or_a_table(rig):
    rig.configure('profile = "table"', '[profiles.table]\nmodel = "from-table"')
    (rig.home / "file.config.toml").write_text('model = "from-file"')
    server = await rig.start()
    assert (await server("config/read", {}))["origins"]["model"]["name"]["profile"] == "table"
    assert (await server("thread/start", {}))["model"] == "from-table"
    assert (await server("thread/start", {"config": {"profile": "file"}}))["model"] == "from-file"
    with pytest.raises(RpcError, match="profile `absent` not found"):
        await server("thread/start", {"config": {"profile": "absent"}})


@pytest.mark.parametrize("line", ["foo = = 1", 'sandbox_mode = "everything"', "notify = [\n1]"])
async def test_a_broken_file_is_reported_with_its_line_and_runs_nothing(rig, line):
    path = rig.home / "config.toml"
    path.write_text(content := f'# sandbox_mode, notify\napproval_policy = "untrusted"\n{line}\n')
    server = await rig.start()
    warning = await server.event("configWarning")
    assert warning["path"] == str(path)
    assert warning["range"]["start"]["line"] in (3, 3 + line.count("\n"))
    with pytest.raises(RpcError, match=r"failed to load configuration: .*config.toml:[34]:"):
        await server("thread/start", {})
    with pytest.raises(RpcError):
        await server("config/value/write", {"keyPath": "model", "value": "x", "mergeStrategy": "replace"})
    assert path.read_text() == content
    assert (await server("account/read", {}))["account"] is None
    rig.configure()
    assert (await server("thread/start", {}))["model"] == "scripted"


@pytest.mark.differs("the limits are ours")
async def test_files_past_the_limits_are_refused(rig, server):
    path = rig.home / "config.toml"
    for content, problem in (
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested too deeply"),
        (b"a" + b".a" * 100 + b" = 1", "levels of nesting"),
        (b"#" * (9 << 20), "larger than 8 MiB"),
        (b"a = 99999999999999999999", "cannot hold"),
        ('model = "é"'.encode("utf-16"), "not UTF-8"),
    ):
        path.write_bytes(content)
        await Capped(server).refuses(problem, server("config/read", {}))
    path.unlink()
    os.mkfifo(path)
    with pytest.raises(RpcError, match="not a regular file"):
        await server("config/read", {})


async def test_a_mistyped_key_is_pointed_out(rig):
    rig.configure('sandbox_mod = "read-only"')
    assert "`sandbox_mod`" in (await (await rig.start()).event("configWarning"))["summary"]


async def test_features_follow_the_layers_and_then_the_client(rig, server):
    async def enabled(**params):
        features = (await server("experimentalFeature/list", params))["data"]
        return next(each["enabled"] for each in features if each["name"] == "memories")

    assert not await enabled()
    thread = await server.thread(config={"features.memories": True}, ephemeral=True)
    assert not await enabled()
    first = await server("experimentalFeature/list", {"limit": 1, "threadId": thread})
    second = await server("experimentalFeature/list", {"limit": 1, "cursor": first["nextCursor"]})
    assert len({each["name"] for each in first["data"] + second["data"]}) == 2
    taken = await server("experimentalFeature/enablement/set", {"enablement": {"memories": True, "unheard": True}})
    assert taken == {"enablement": {"memories": True}}
    assert await enabled()
    assert (await server("config/read", {}))["config"]["features"]["memories"] is True
    rig.configure("", "[features]\nmemories = false")
    assert not await enabled()
    with pytest.raises(RpcError, match="invalid cursor: x"):
        await enabled(cursor="x")


async def test_a_features_former_name_still_counts(rig):
    rig.configure("", "[features]\ncodex_hooks = false")
    features = (await (await rig.start())("experimentalFeature/list", {}))["data"]
    assert [each["enabled"] for each in features if each["name"] == "hooks"] == [False]


async def test_trust_follows_a_link_to_the_project(rig):
    project_config(rig.cwd, 'model = "project"')
    (rig.root / "link").symlink_to(rig.cwd)
    rig.configure("", trust(rig.cwd))
    server = await rig.start()
    assert (await server("config/read", {"cwd": str(rig.root / "link")}))["config"]["model"] == "project"


async def test_the_homes_env_file_supplies_a_providers_key(rig):
    rig.configure("", 'env_key = "PROVIDER_KEY"')
    (rig.home / ".env").write_bytes(b'# keys\r\nCODEX_HOME=/nowhere\r\nexport PROVIDER_KEY="a#b" # mine\r\n')
    server = await rig.start()
    await server.turn(await server.thread())
    assert rig.model.received[-1].headers["authorization"] == "Bearer a#b"


@pytest.mark.differs("Codex takes one of OpenAI's models")
async def test_without_a_model_a_thread_takes_the_providers_default(rig, server):
    rig.model.routes["GET /v1/models"] = HttpReply.of_json({"data": [{"id": "local"}]})
    await server("config/value/write", {"keyPath": "model", "value": None, "mergeStrategy": "replace"})
    async with asyncio.timeout(10):
        while not (await server("model/list", {}))["data"]:
            continue
    assert (await server("thread/start", {}))["model"] == "local"


@pytest.mark.differs("Codex goes on with the configuration that it had")
async def test_a_file_that_breaks_later_stops_turns_and_loosens_nothing(rig, server):
    thread = await server.thread(sandbox="read-only")
    (rig.home / "config.toml").write_text('sandbox_mode = "danger-full-access"\n[')
    with pytest.raises(RpcError, match=r"config.toml:2:"):
        await server.begin(thread)
    assert rig.model.requests == []
