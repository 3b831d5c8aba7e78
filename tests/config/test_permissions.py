import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import respond, shell
from support.system import start_managed

PROFILES = """
[permissions.dev]
description = "Everyday work"
extends = ":workspace"
filesystem = { "~/cache" = "write" }
network = { enabled = true }

[permissions.child]
extends = "dev"
network = { enabled = false }
"""
REQUIRED = """
allowed_approval_policies = ["on-request", "untrusted"]
allowed_sandbox_modes = ["read-only", "workspace-write"]
allowed_web_search_modes = ["cached"]
allow_login_shell = false
[features]
memories = false
"""


async def test_defaults_depend_on_the_users_trust(rig, server):
    for level, policy, profile in (
        (None, "on-request", ":read-only"),
        ("trusted", "on-request", ":workspace"),
        ("untrusted", "untrusted", ":workspace"),
    ):
        rig.configure("", f'[projects."{rig.cwd}"]\ntrust_level = "{level}"' if level else "")
        started = await server("thread/start", {})
        assert (started["approvalPolicy"], started["activePermissionProfile"]["id"]) == (policy, profile)


async def test_profiles_are_listed_inherited_and_chosen(rig):
    rig.configure('default_permissions = "dev"', PROFILES)
    server = await rig.start()
    listed = await server("permissionProfile/list", {"cursor": "3", "limit": 5})
    assert listed["data"] == [
        {"id": "child", "description": None, "allowed": True},
        {"id": "dev", "description": "Everyday work", "allowed": True},
    ]
    for params, profile, network in (({}, "dev", True), ({"permissions": "child"}, "child", False)):
        started = await server("thread/start", params)
        assert started["activePermissionProfile"]["id"] == profile
        assert started["sandbox"]["writableRoots"] == [str(rig.user / "cache")]
        assert started["sandbox"]["networkAccess"] is network
    assert (await server("thread/start", {"sandbox": "read-only"}))["activePermissionProfile"] is None
    for params, problem in (
        ({"permissions": "absent"}, "undefined profile `absent`"),
        ({"permissions": "dev", "sandbox": "read-only"}, "cannot be combined"),
        ({"config": {"permissions.dev.extends": "child"}}, "cycle"),
        ({"config": {"sandbox_mode": "everything"}}, "unknown variant"),
    ):
        with pytest.raises(RpcError, match=problem):
            await server("thread/start", params)


async def test_overrides_of_the_configuration_reach_a_resumed_thread(rig, server):
    thread = await server.thread(config={"model_reasoning_effort": "low"})
    await server.turn(thread)
    assert rig.model.requests[-1]["reasoning"]["effort"] == "low"
    await server.close()
    overrides = {"model": "other", "sandbox_mode": "workspace-write", "sandbox_workspace_write.network_access": True}
    resumed = await (await rig.start())("thread/resume", {"threadId": thread, "config": overrides})
    assert (resumed["model"], resumed["sandbox"]["networkAccess"]) == ("other", True)


async def test_without_requirements_there_are_none(server):
    assert (await server("configRequirements/read"))["requirements"] is None


async def test_requirements_bind_the_user_and_the_client(rig):
    rig.configure('approval_policy = "never"', "[features]\nmemories = true")
    server = await start_managed(rig, requirements=REQUIRED, config='review_model = "system"')
    required = (await server("configRequirements/read"))["requirements"]
    assert required["allowedSandboxModes"] == ["read-only", "workspace-write"]
    assert required["allowedWebSearchModes"] == ["cached", "disabled"]
    assert required["featureRequirements"] == {"memories": False}
    read = await server("config/read", {})
    assert read["config"]["features"]["memories"] is False
    assert read["origins"]["review_model"]["name"] == {"type": "system", "file": "/etc/codex/config.toml"}
    assert [each["allowed"] for each in (await server("permissionProfile/list", {}))["data"]] == [True, True, False]

    started = await server("thread/start", {"sandbox": "danger-full-access", "approvalPolicy": "on-request"})
    assert started["sandbox"]["type"] == "readOnly"
    assert (await server("thread/start", {}))["approvalPolicy"] == "on-request"
    await server.wait(lambda m: m.get("method") == "configWarning" and "disallowed" in m["params"]["summary"])
    for params in (
        {"approvalPolicy": "never"},
        {"sandboxPolicy": {"type": "dangerFullAccess"}},
        {"sandboxPolicy": {"type": "externalSandbox"}},
        {"permissions": ":danger-full-access"},
    ):
        with pytest.raises(RpcError, match=r"invalid thread settings override: .*not in the allowed set"):
            await server.begin(started["thread"]["id"], **params)
    with pytest.raises(RpcError, match="managed by requirements"):
        await server("config/value/write", {"keyPath": "allow_login_shell", "value": True, "mergeStrategy": "replace"})


async def test_a_stored_thread_gives_way_to_new_requirements(rig, server):
    thread = await server.thread(sandbox="danger-full-access")
    await server.turn(thread)
    await server.close()
    resumed = await (await start_managed(rig, requirements=REQUIRED))("thread/resume", {"threadId": thread})
    assert (resumed["sandbox"]["type"], resumed["approvalPolicy"]) == ("readOnly", "on-request")


async def test_requirements_fix_the_provider_the_profiles_and_the_instructions(rig):
    required = """
model_provider = "scripted"
default_permissions = ":read-only"
additional_developer_instructions = "Follow the house rules."
allowed_permission_profiles = { ":read-only" = true }
[[hooks.Interrupt]]
hooks = [{ type = "command", command = "true", timeout = 3 }]
"""
    server = await start_managed(rig, requirements=required)
    hooks = (await server("configRequirements/read"))["requirements"]["hooks"]
    assert hooks["Interrupt"][0]["hooks"][0]["timeoutSec"] == 3
    started = await server("thread/start", {"modelProvider": "openai", "permissions": ":workspace"})
    assert (started["modelProvider"], started["activePermissionProfile"]["id"]) == ("scripted", ":read-only")
    await server.turn(started["thread"]["id"])
    assert "Follow the house rules." in str(rig.model.requests[-1])


async def test_the_managed_configuration_wins_and_binds(rig):
    rig.configure('sandbox_mode = "danger-full-access"')
    server = await start_managed(rig, managed_config='sandbox_mode = "workspace-write"')
    assert (await server("thread/start", {}))["sandbox"]["type"] == "workspaceWrite"
    assert (await server("thread/start", {"sandbox": "danger-full-access"}))["sandbox"]["type"] == "readOnly"


@pytest.mark.differs("config/read shows the servers that the requirements turn off")
async def test_only_listed_mcp_servers_stay_enabled(rig):
    servers = {"exact": "tool", "swapped": "other", "unlisted": "tool", "pattern": "tool"}
    rig.configure(
        "", "".join(f'[mcp_servers.{name}]\ncommand = "{it}"\nargs = ["--a"]\n' for name, it in servers.items())
    )
    required = """
mcp_servers.exact.identity.command = "tool"
mcp_servers.swapped.identity.command = "tool"
mcp_servers.pattern.identity.command = { executable = "tool", args = [{ match = "prefix", value = "--" }] }
"""
    server = await start_managed(rig, requirements=required)
    tables = (await server("config/read", {}))["config"]["mcp_servers"]
    assert {name for name in servers if tables[name].get("enabled", True)} == {"exact", "pattern"}


@pytest.mark.differs("Codex does not start")
async def test_broken_requirements_allow_nothing(rig):
    server = await start_managed(rig, requirements='allowed_sandbox_modes = "read-only"')
    with pytest.raises(RpcError, match=r"requirements.toml:1:1: invalid type"):
        await server("thread/start", {})


@pytest.mark.differs("Codex has a proxy that limits domains")
async def test_a_list_of_domains_means_no_network(rig):
    rig.configure("", '[permissions.some]\nextends = ":workspace"\nnetwork = { enabled = true, domains.a = "allow" }')
    assert (await (await rig.start())("thread/start", {"permissions": "some"}))["sandbox"]["networkAccess"] is False
    server = await start_managed(rig, requirements='experimental_network.allowed_domains = ["example.com"]')
    params = {"sandbox": "workspace-write", "config": {"sandbox_workspace_write.network_access": True}}
    sandbox = (await server("thread/start", params))["sandbox"]
    assert (sandbox["type"], sandbox["networkAccess"]) == ("workspaceWrite", False)
    online = {"permissions.all": {"extends": ":workspace", "network": {"enabled": True}}}
    assert (await server.turn(await server.thread(sandbox=None, permissions="all", config=online)))["error"] is None


async def test_some_models_must_be_reviewed_automatically(rig):
    server = await start_managed(rig, requirements='auto_review.required_on_models = ["scripted"]')
    assert (await server("thread/start", {}))["approvalsReviewer"] == "auto_review"


async def test_writable_roots_join_the_workspace_and_outlast_a_turns_policy(rig, model):
    rig.configure("", f'[sandbox_workspace_write]\nwritable_roots = ["{rig.user}"]')
    server = await rig.start()
    assert (await server("thread/start", {"permissions": ":workspace"}))["runtimeWorkspaceRoots"] == [str(rig.cwd)]
    params = {"sandbox": "workspace-write", "approvalPolicy": "never"}
    named = await server("thread/start", params | {"runtimeWorkspaceRoots": [str(rig.cwd)] * 2})
    assert named["runtimeWorkspaceRoots"] == [str(rig.cwd)]
    started = await server("thread/start", params)
    assert started["runtimeWorkspaceRoots"] == [str(rig.cwd), str(rig.user)]
    model.will(respond(shell("touch ~/made")))
    await server.turn(started["thread"]["id"], sandboxPolicy={"type": "workspaceWrite"})
    assert (rig.user / "made").exists()


@pytest.mark.differs("Codex keeps it among the thread's roots")
@pytest.mark.parametrize("turn", [{}, {"sandboxPolicy": {"type": "workspaceWrite"}}])
async def test_a_writable_root_that_left_the_configuration_leaves_a_resumed_thread(rig, turn):
    rig.configure("", f'[sandbox_workspace_write]\nwritable_roots = ["{rig.user}"]')
    server = await rig.start()
    thread = await server.thread(sandbox="workspace-write")
    await server.turn(thread, **turn)
    await server.close()
    rig.configure()
    resumed = await (await rig.start())("thread/resume", {"threadId": thread, "sandbox": "workspace-write"})
    assert (resumed["runtimeWorkspaceRoots"], resumed["sandbox"]["writableRoots"]) == ([str(rig.cwd)], [])


@pytest.mark.differs("Codex goes on without the limits")
async def test_limits_that_cannot_be_read_are_not_dropped(rig, server):
    profile = {"extends": ":workspace", "filesystem": {":workspace_root": {".env": "deny"}}}
    with pytest.raises(RpcError, match="unknown filesystem path `:workspace_root`"):
        await server("thread/start", {"permissions": "typo", "config": {"permissions.typo": profile}})
    with pytest.raises(RpcError, match="unknown variant `exlude`"):
        await server("thread/start", {"config": {"shell_environment_policy.filters": {"AWS_*": "exlude"}}})
    (rig.home / "config.toml").unlink()
    (rig.home / "config.toml").symlink_to("moved/config.toml")
    with pytest.raises(RpcError, match=r"link to moved/config\.toml, which does not exist"):
        await server("thread/start", {})


@pytest.mark.differs("a file that breaks stops all work")
async def test_a_file_that_breaks_lets_no_command_run(rig, server, model):
    thread = await server.thread()
    rig.configure("", "[permissions.dev")
    for attempt in (
        lambda: server("command/exec", {"command": ["touch", "ran"], "sandboxPolicy": {"type": "workspaceWrite"}}),
        lambda: server.thread(sandbox="danger-full-access"),
        lambda: server.begin(thread),
    ):
        with pytest.raises(RpcError, match=r"config\.toml:\d+"):
            await attempt()
    assert not (rig.cwd / "ran").exists() and not model.requests
