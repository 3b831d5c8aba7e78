"""Past a limit that the docs state, the answer names it, and costs little time and memory."""

import contextlib
import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing import HttpReply, patch, respond, shell, text
from support.commands import until
from support.faults import attempt
from support.hook_setup import command, group, with_hooks
from support.limits import MARKS, MEMORY_CAP, Capped, black_png, huge
from support.mcp_setup import TINY, stdio, use
from support.plugins import HOOKS, MANIFEST, commit, git, marketplace, run, skill, write
from support.turns import said

pytestmark = MARKS
GZIP = {"content-encoding": "gzip"}
IDS = [f"00000000-0000-0000-0000-{number:012}" for number in range(101)]
ATTACHMENT = {"attachmentType": "a", "identityKey": "a", "payload": 1}
PROJECT = {"name": "a", "roots": [], "idempotencyKey": "a"}
# The method, its params, and a part of the refusal.
REQUESTS = [
    ("turn/start", {"input": said("x" * (2**20 + 1))}, "1048576"),
    ("thread/queue/add", {"input": said("x" * (2**20 + 1)), "clientUserMessageId": "a"}, "1048576"),
    ("thread/goal/set", {"objective": "x" * 4001}, "4000"),
    ("thread/name/set", {"name": "x" * 10_001}, "10000"),
    ("thread/search", {"searchTerm": "x" * 10_001}, "10000"),
    ("thread/searchOccurrences", {"searchTerm": "x" * 10_001}, "10000"),
    ("thread/list", {"includedThreadIds": IDS}, "100"),
    ("thread/list", {"excludedThreadIds": IDS}, "100"),
    ("thread/items/read", {"turnId": "a", "itemIds": IDS}, "100"),
    ("thread/attachment/add", ATTACHMENT | {"payload": "x" * 65_537}, "65536"),
    ("thread/attachment/add", ATTACHMENT | {"attachmentType": "x" * 257}, "256"),
    ("thread/attachment/add", ATTACHMENT | {"identityKey": "x" * 257}, "256"),
    ("threadSection/create", {"name": "x" * 4097}, "4096"),
    ("threadSection/create", {"name": "a", "appearance": {"icon": "x" * 65, "color": None}}, "64"),
    ("threadSection/create", {"name": "a", "appearance": {"icon": None, "color": "x" * 65}}, "64"),
    ("thread/realtime/list", {"limit": 501}, "500"),
    ("thread/prepareApprovedPlan", {"markdown": "x" * 600_000}, "too large"),
    ("project/create", PROJECT | {"idempotencyKey": "x" * 513}, "512"),
    ("project/create", PROJECT | {"name": "x" * (2**20 + 1)}, "1048576|4096"),
    ("project/create", PROJECT | {"metadata": {"a": "x" * 2**20}}, "1048576"),
    ("fuzzyFileSearch", {"query": "x" * 1025, "roots": ["."]}, "1024"),
    ("fuzzyFileSearch", {"query": "x", "roots": list(map(str, range(257)))}, "256"),
    ("app/read", {"appIds": IDS}, "100"),
    ("config/value/write", {"keyPath": "a." * 65 + "a", "value": 1, "mergeStrategy": "replace"}, "64 levels"),
    ("config/value/write", {"keyPath": "desktop.a", "value": "x" * 2**23, "mergeStrategy": "replace"}, "8 MiB"),
    ("mock/experimentalMethod", {"a": json.loads("[" * 129 + "]" * 129)}, "128"),
]


async def model_hears(server, model, *replies, prompt="go"):
    model.will(*replies)
    await server.turn(await server.thread(), prompt)
    return model.requests[-1]["input"]


async def test_requests(server, capped):
    thread = await server.thread()
    await server.turn(thread)
    for method, params, limit in REQUESTS:
        await capped.refuses(limit, server(method, {"threadId": thread, **params}))
    server.write(json.dumps([{"method": "a"}] * 4097).encode() + b"\n")
    await server.wait(lambda message: "4096" in message.get("error", {}).get("message", ""))


async def test_open_requests(server, capped):
    wait = {"command": ["sleep", "600"], "processId": "a", "streamStdin": True, "disableTimeout": True}
    server.send("command/exec", wait)
    # Nothing reads this, so the writes behind it stay open.
    for data in ("A" * 2**22, *["AAAA"] * 4094):
        server.send("command/exec/write", {"processId": "a", "deltaBase64": data})
    with capped.quickly(), pytest.raises(RpcError) as refusal:
        await server("command/exec/write", {"processId": "a", "deltaBase64": "AAAA"})
    assert [refusal.value.code] == [each["error"]["code"] for each in server.log if "error" in each] == [-32001]


async def test_counts(rig, server, model, capped):
    model.will(HttpReply(b"", rest=server.process.wait))
    await server.begin(thread := await server.thread())

    async def fill(method, params):
        for number in range(101):
            await server(method, {"threadId": thread, **params(str(number))})

    await capped.refuses("100", fill("thread/queue/add", lambda key: {"input": said("a"), "clientUserMessageId": key}))
    await capped.refuses("100", fill("thread/attachment/add", lambda key: ATTACHMENT | {"identityKey": key}))
    report = {"savePath": str(rig.root / "report"), "classification": "bug", "includeLogs": True}
    logs = write(rig.root / "logs", dict.fromkeys(IDS, ""))
    await capped.refuses("100 extra", server("feedback/save", report | {"extraLogFiles": [*map(str, logs.iterdir())]}))


RUNAWAY_RULES = f"a = {['a'] * 200}\nfor b in a:\n for c in a:\n  for d in a:\n   e = d"


async def test_runaway_rules_keep_no_request_waiting(rig, server, capped):
    await server.thread()
    write(rig.home, {"rules/a.rules": RUNAWAY_RULES})
    with capped.quickly():
        await server.thread()
        await server("thread/loaded/list", {})
        assert server.events("configWarning") == []
        assert "1000000 steps" in (await server.event("configWarning"))["details"]


async def test_files_that_a_turn_reads(rig, server, model, capped):
    big = huge(rig.cwd / "big")
    await capped.refuses("192 MiB", server("fs/readFile", {"path": big}))
    await capped.names("64 MiB", model_hears(server, model, prompt=[{"type": "localImage", "path": big}]))
    await capped.names("64 MiB", model_hears(server, model, respond(patch("*** Update File: big\n@@\n-a\n+b"))))
    await capped.names("130000 bytes", model_hears(server, model, respond(shell(": " + "x" * 130_000))))
    for path, size in ((rig.cwd / "AGENTS.md", 32 << 10), (rig.home / "AGENTS.md", 1 << 20)):
        path.write_text("x" * size)
        huge(path)
        await capped.names(f"{size} bytes of {path}", model_hears(server, model))
        path.unlink()
    doubled = [(f"a = {first}\n" + "a = a + a\n" * 40, "longer than 100000") for first in ('"a"', '["a"]')]
    for rules, limit in ((RUNAWAY_RULES, "1000000 steps"), *doubled):
        write(rig.home, {"rules/a.rules": rules})
        await capped.names(limit, model_hears(server, model, respond(shell("true"))))
    huge(rig.home / "rules/a.rules")
    await capped.names("4 MiB", model_hears(server, model, respond(shell("true"))))
    huge(rig.home / "config.toml")
    await capped.refuses("8 MiB", server("config/read", {}))


@pytest.mark.parametrize(
    ("name", "setting", "limit"),
    [
        ("home/auth.json", "", "16 MiB"),
        ("home/agents/a.toml", "", "16 MiB"),
        ("home/hooks.json", "", "16 MiB"),
        ("home/a", 'model_instructions_file = "a"', "16 MiB"),
        ("home/a", 'model_catalog_json = "{path}"', "16 MiB"),
        ("work/.git/HEAD", "", None),
        ("work/.gitignore", "", None),
    ],
)
async def test_no_other_file_is_read_without_end(rig, model, name, setting, limit):
    rig.configure(setting.format(path=huge(rig.root / name)))
    capped = Capped(server := await rig.start())
    # The rig fails the test on the traceback of a MemoryError.
    with capped.quickly():
        for method in ("account/read", "model/list", "hooks/list", "fuzzyFileSearch"):
            await attempt(server, method, {"query": "a", "roots": [server.cwd]})
        with contextlib.suppress(RpcError):
            await server.turn(await server.thread())
    if limit:
        assert limit in str(server.log) + (rig.root / "stderr.log").read_text()


async def test_skills_and_plugins(rig, server, capped):
    skills = rig.home / "skills"
    huge(skills / "big/SKILL.md")
    write(skills, {"name/SKILL.md": skill("x" * 65), "header/SKILL.md": skill("a", "[" * 70_000)})
    for limit in ("16 MiB", "64 characters", "65536"):
        await capped.names(limit, server("skills/list", {}))
    shop, demo = marketplace(rig.user, "demo"), rig.user / "plugins/demo"
    named = {"marketplacePath": shop, "pluginName": "demo"}
    (demo / "/".join("a" * 102)).mkdir(parents=True)
    await capped.refuses("100 levels", server("plugin/install", named))
    shutil.rmtree(demo / "a")
    huge(demo / "big")
    await capped.refuses("2048 MiB", server("plugin/install", named))
    for path in (demo / MANIFEST, Path(shop)):
        huge(path)
        await capped.refuses("16 MiB", server("plugin/install", named))


async def test_what_other_programs_send(rig, model):
    rig.configure(tables=stdio("s", TINY))
    capped = Capped(server := await with_hooks(rig, Stop=[group(command("head -c 2000000 /dev/zero"))]))
    thread = await server.thread()
    await capped.names("1048576", server.turn(thread))
    await capped.refuses("64 MiB", use(server, thread, "say", text="x", times=2**26))
    model.will(HttpReply(b"data: " + b"x" * (2**26 + 2**20)))
    await capped.names("64 MiB", server.turn(thread))


async def test_a_model_that_never_stops(rig, model):
    capped = Capped(server := await rig.start(optOutNotificationMethods=["item/agentMessage/delta"]))
    events = respond(text("x" * 2**16)).body.split(b"\n\n")
    at = next(index for index, event in enumerate(events) if b"output_text.delta" in event)
    model.will(HttpReply(b"\n\n".join([*events[:at], *[events[at]] * 2**8, b""])))
    await capped.names("16000000 characters", server.turn(await server.thread()))
    model.will(HttpReply(gzip.compress(b'data: {"type": "%s"}\n\n' % (b"x" * 2**16) * 2**11, 1), headers=GZIP))
    await capped.names("128 MiB", server.turn(await server.thread()))


@pytest.mark.parametrize("padding", [0, 2**24])
async def test_a_list_of_models(rig, model, padding):
    packed = gzip.compress(b'{"data": [{"id": "listed"}]}' + b" " * padding)
    model.routes["GET /v1/models"] = HttpReply(packed, headers=GZIP)
    ran = await run(rig, "prlimit", f"--data={MEMORY_CAP}", *rig.command, "doctor")
    assert ("16 MiB" in ran.out) == bool(padding), ran.out


async def test_a_small_file_of_too_many_pixels(rig, server, model, capped):
    (path := rig.cwd / "a.png").write_bytes(black_png(13_400, rows=0))
    await capped.names("pixels", model_hears(server, model, prompt=[{"type": "localImage", "path": str(path)}]))


async def test_what_a_client_or_model_keeps_open(rig, server, model, capped):
    for number in range(4096):
        server.send("fs/watch", {"watchId": str(number), "path": server.cwd})
    await server.wait(lambda _: len(server.log) > 4096)
    await capped.refuses("4096", server("fs/watch", {"watchId": "more", "path": server.cwd}))
    model.will(respond(*(shell("exec sleep 600", yield_time_ms=250) for _ in range(64))), respond(shell("true")))
    with capped.quickly():
        await server.turn(await server.thread(sandbox="danger-full-access"))
    assert "64 commands" in model.tool_outputs()[-1]


async def test_an_mcp_server_whose_list_never_ends(rig):
    endless = Path(TINY).read_text().replace('{"tools": TOOLS[2:]}', '{"tools": [], "nextCursor": os.urandom(8).hex()}')
    rig.configure(tables=stdio("s", str(write(rig.root, {"endless.py": endless}) / "endless.py")))
    capped = Capped(server := await rig.start())
    await capped.refuses("100 pages", server.thread())


async def test_a_script_and_a_session_to_import(rig, server, capped):
    ran = await run(rig, "prlimit", f"--data={MEMORY_CAP}", *rig.command, "--stdio", "--script", huge(rig.root / "a"))
    assert ran.code and "64 MiB" in ran.err
    huge(rig.user / ".claude/projects/a/b.jsonl")
    with capped.quickly():
        assert (await server("externalAgentConfig/detect", {"includeHome": True}))["items"] == []


async def test_a_tree_too_large_to_search(rig, server, capped):
    # Links to folders are followed, which makes many entries of few.
    files = write(rig.root / "files", dict.fromkeys(map(str, range(2000)), ""))
    for number in range(1000):
        (rig.cwd / str(number)).symlink_to(files)
    await capped.refuses("2,000,000", server("fuzzyFileSearch", {"query": "a", "roots": [server.cwd]}))
    assert (await server("fuzzyFileSearch", {"query": "1999", "roots": [str(files)]}))["files"][0]["path"] == "1999"


async def test_output_that_a_client_keeps_for_the_end(server, capped):
    flood = {"command": ["head", "-c", str(MEMORY_CAP + 1), "/dev/zero"], "cwd": server.cwd}
    with capped.quickly():
        assert len((await server("command/exec", flood | {"disableTimeout": True}))["stdout"]) == 1 << 20
    unlimited = {"disableOutputCap": True, "disableTimeout": True}
    await capped.refuses("255 MiB of JSON", server("command/exec", flood | unlimited))
    await capped.refuses("128 MiB", server("command/exec", unlimited | {"command": ["sh", "-c", letters(2**27 + 1)]}))


def letters(count):
    return f"yes {'x' * 999} | head -c {count}"


async def test_the_most_output_that_a_client_can_keep(server, capped):
    script = f"printf 😀; {letters(2**27 - 5)}; head -c {21 << 20} /dev/zero >&2"
    unlimited = {"command": ["sh", "-c", script], "disableOutputCap": True, "disableTimeout": True}
    with capped.quickly():
        ended = await server("command/exec", unlimited)
    assert (len(ended["stdout"]), ended["stdout"][:2], len(ended["stderr"])) == (2**27 - 4, "😀x", 21 << 20)


async def test_a_flood_from_a_command_of_the_model(server, model, capped):
    script = f"echo first; yes {'x' * 99} | head -c {200 << 20}; echo last"
    model.will(respond(shell(script, yield_time_ms=30_000, max_output_tokens=10**9)))
    with capped.quickly():
        turn = await server.turn(await server.thread())
    (kept,) = (item["aggregatedOutput"] for item in turn["items"] if item["type"] == "commandExecution")
    assert kept.startswith("first\n") and kept.endswith("last\n") and 2**20 <= len(kept) < 2**20 + 200
    streamed = sum(len(each["delta"]) for each in server.events("item/commandExecution/outputDelta"))
    assert 16 << 20 <= streamed < 17 << 20
    assert len(model.tool_outputs()[-1]) < 4 * 32_768 + 1000


async def test_a_diff_too_large_to_send(rig, server, capped):
    commit(write(rig.cwd, {"a": ""}))
    git(rig.cwd, "update-ref", "refs/remotes/origin/main", "HEAD")
    write(rig.cwd, {"a": ("x" * 2**20 + "\n") * 64})
    await capped.refuses("64 MiB", server("gitDiffToRemote", {"cwd": server.cwd}))


@pytest.fixture
def in_memory():
    """A disk takes many seconds to remove thousands of folders."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


async def test_a_tree_of_too_many_folders_to_search(rig, server, capped, in_memory):
    for number in range(1000):
        (in_memory / str(number)).mkdir()
        (rig.cwd / str(number)).symlink_to(in_memory)
    await capped.refuses("500,000 folders", server("fuzzyFileSearch", {"query": "a", "roots": [server.cwd]}))


async def test_skills_in_too_many_folders_to_watch_are_still_found(rig, server, capped, in_memory):
    for number in range(10_001):
        (in_memory / str(number)).mkdir()
    (rig.home / "skills").symlink_to(in_memory)
    with capped.quickly():
        await server("skills/list", {})
        await until(lambda: "10,000 folders" in (rig.root / "stderr.log").read_text(), seconds=60)
    write(in_memory, {"7/SKILL.md": skill("seventh")})
    assert "seventh" in str(await server("skills/list", {}))


async def test_a_plugin_with_hooks_that_has_grown_to_too_many_files(rig, server, capped, in_memory):
    (rig.home / "plugins").symlink_to(in_memory)
    shop = marketplace(rig.user, "demo")
    write(rig.user / "plugins/demo", {"hooks/hooks.json": HOOKS})
    await server("plugin/install", {"marketplacePath": shop, "pluginName": "demo"})
    root = in_memory / "cache/shop/demo/1.0.0"
    for number in range(200_000):
        os.link(f"{root}/{MANIFEST}", f"{root}/{number}")
    await capped.names("200000 files", server("hooks/list", {}))


async def test_a_plugin_of_too_many_files(rig, server, capped):
    shop, demo = marketplace(rig.user, "demo"), rig.user / "plugins/demo"
    write(demo / "files", dict.fromkeys(map(str, range(1000)), ""))
    for number in range(200):
        (demo / str(number)).symlink_to("files")
    await capped.refuses("200,?000", server("plugin/install", {"marketplacePath": shop, "pluginName": "demo"}))
