import asyncio
import os
import sys

import pytest

from appserver.protocol.errors import RpcError
from support.node import NODE, install, tsc
from support.programs import EXAMPLES, run

pytestmark = pytest.mark.differs("the library is ours")
SCRIPT = "--script", str(EXAMPLES / "script.json")


async def test_the_demo_runs_a_command_and_a_patch(rig):
    code, out, _ = await run(rig, sys.executable, EXAMPLES / "demo.py")
    assert code == 0
    shown = ["SCRIPTED", "sh greet.sh world", "Allow", "Helo, world", '+echo "Hello, $1!"', "Fixed:", "Turn completed"]
    assert sorted(shown, key=out.index) == shown


@pytest.mark.parametrize("answer", ["y", "n"])
async def test_the_python_client(rig, answer):
    _, out, _ = await run(rig, sys.executable, EXAMPLES / "client.py", *SCRIPT, stdin=f"{answer}\n".encode())
    assert out.endswith("That is all.\ncompleted\n")
    assert (rig.cwd / "hello.txt").exists() == (answer == "y")


async def test_the_typescript_client_compiles_and_runs_a_turn(rig):
    types = install("typescript", "typescript@5.9", "@types/node@24") / "@types"
    assert tsc("--allowImportingTsExtensions", "--typeRoots", types, "--types", "node", EXAMPLES / "client.ts") == ""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    code, out, _ = await run(rig, NODE, EXAMPLES / "client.ts", "go", *SCRIPT, env={"PATH": path})
    assert (code, out) == (0, "I will write the file.\nThat is all.\ncompleted\n")
    assert (rig.cwd / "hello.txt").read_text() == "hello\n"


async def test_an_added_method_is_served_and_checked(rig):
    server = await rig.start(command=[sys.executable, EXAMPLES / "add_method.py"])
    await server("note/add", {"threadId": "t", "text": "one"})
    assert await server("note/add", {"threadId": "t", "text": "two"}) == {"notes": ["one", "two"]}
    with pytest.raises(RpcError, match="missing field `text`"):
        await server("note/add", {"threadId": "t"})


@pytest.mark.parametrize(("command", "suffix"), [("generate-json-schema", "json"), ("generate-ts", "ts")])
async def test_an_added_method_is_in_the_generated_schemas(rig, command, suffix):
    assert (await run(rig, sys.executable, EXAMPLES / "add_method.py", command, "--out", "out")).code == 0
    assert '"note/add"' in (rig.cwd / f"out/ClientRequest.{suffix}").read_text()
    assert "notes" in next(rig.cwd.rglob(f"NoteAddResponse.{suffix}")).read_text()


async def test_an_added_provider_in_process(rig):
    assert await run(rig, sys.executable, EXAMPLES / "add_provider.py") == (0, "HELLO! \nTHERE! \n", "")


async def test_the_fixtures_serve_another_project(rig):
    options = "-c", "/dev/null", "-p", "no:cacheprovider", "--rootdir", "."
    code, out, _ = await run(rig, sys.executable, "-m", "pytest", *options, EXAMPLES / "test_add_tool.py")
    assert (code, "1 passed" in out) == (0, True), out


async def test_following_a_thread_through_a_restart(rig):
    url = f"unix://{rig.root}/socket"
    listening, client = await rig.listen(url=url), await rig.connect(url)
    await client.turn(thread := await client.thread())
    follower = await asyncio.create_subprocess_exec(sys.executable, EXAMPLES / "follow.py", url, thread, stdout=-1)
    try:
        first = await asyncio.wait_for(follower.stdout.readuntil(b"turn/completed\n"), 30)
        await listening.kill()
        await rig.listen(url=url)
        client = await rig.connect(url)
        await client("thread/resume", {"threadId": thread})
        await client.turn(thread)
        second = await asyncio.wait_for(follower.stdout.readuntil(b"turn/completed\n"), 30)
    finally:
        follower.kill()
        await follower.wait()
    numbers = [int(line.split()[0]) for line in (first + second).splitlines()]
    assert numbers == sorted(set(numbers))
    assert (first.count(b"turn/started"), second.count(b"turn/started")) == (1, 1)
