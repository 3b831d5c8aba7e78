import pytest

from appserver.testing import shell
from support.commands import run

GIVEN = {"MY_TOKEN": "t", "AWS_REGION": "r", "COLOUR": "c"}


async def variables(server):
    listing = (await server("command/exec", {"command": ["/usr/bin/env"]}))["stdout"]
    return dict(line.split("=", 1) for line in listing.splitlines())


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("", {"MY_TOKEN", "AWS_REGION", "COLOUR", "HOME"}),
        ("ignore_default_excludes = false", {"AWS_REGION", "COLOUR", "HOME"}),
        ('exclude = ["aws_*"]', {"MY_TOKEN", "COLOUR", "HOME"}),
        ('include_only = ["PATH", "COL?UR"]', {"COLOUR"}),
        ('filters = { "AWS_*" = "exclude" }', {"MY_TOKEN", "COLOUR", "HOME"}),
        ('inherit = "core"', {"HOME"}),
        ('inherit = "none"\nset = { COLOUR = "blue" }', {"COLOUR"}),
    ],
)
async def test_the_policy_chooses_the_variables(rig, policy, expected):
    rig.configure(tables=f"[shell_environment_policy]\n{policy}")
    assert (await variables(await rig.start(env=GIVEN))).keys() & {*GIVEN, "HOME"} == expected


@pytest.mark.differs("Codex passes keys on")
async def test_no_command_sees_a_providers_key(rig, model):
    rig.configure(tables='env_key = "MINE"\nenv_http_headers = { x-org = "ORG" }')
    (rig.user / ".bash_profile").write_text("export MINE=sk-from-profile")
    server = await rig.start(env=dict.fromkeys(["MINE", "ORG", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "sk-given"))
    thread = await server.thread()
    items = await run(server, model, shell("env; cat /proc/1/environ"), shell("env", login=True), thread=thread)
    assert [f"CODEX_THREAD_ID={thread}" in item["aggregatedOutput"] for item in items] == [True, True]
    await server("command/exec", {"command": ["env"]})
    await server("process/spawn", {"command": ["env"], "processHandle": "p", "cwd": str(rig.cwd)})
    await server.event("process/exited")
    since = len(server.log)
    await server("thread/shellCommand", {"threadId": thread, "command": "env"})
    await server.event("turn/completed", since)
    assert "sk-given" not in str(server.log) and "sk-from" not in str(server.log)


@pytest.mark.differs("Codex logs in for every thread")
async def test_the_shell_logs_in_once(rig, server, model):
    (rig.user / ".bash_profile").write_text("echo noise; echo x >>~/logins; export GREETING=$'a=b\\nc'")
    script = 'echo "$GREETING"'
    first = await run(server, model, shell(script, login=True), shell(script))
    second = await run(server, model, shell(script, login=True))
    assert [item["aggregatedOutput"] for item in first + second] == ["a=b\nc\n", "\n", "a=b\nc\n"]
    assert (rig.user / "logins").read_text() == "x\n"


@pytest.mark.differs("Codex runs the broken profile for each command")
async def test_a_profile_that_exits_does_not_stop_commands(rig, server, model):
    (rig.user / ".bash_profile").write_text("exit 3")
    (item,) = await run(server, model, shell("echo $HOME", login=True))
    assert item["aggregatedOutput"] == f"{rig.user}\n"
