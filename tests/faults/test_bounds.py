"""The stated limits that cut or skip what is past them, and go on. Each is met under the cap on memory."""

import asyncio
import base64
import contextlib
import fcntl
import io
import json
import random
import re
import sys
import zipfile
from urllib.parse import urlsplit

import pytest
from PIL import Image

from appserver.testing import call, respond, shell, stall, text
from support.commands import until
from support.events import events, reaches, subscribe
from support.hook_setup import command, group, runs, with_hooks
from support.limits import MARKS, Capped, black_png, cap_memory, huge, under_caps
from support.mcp_setup import TINY, stdio
from support.plugins import marketplace, run, skill, write
from support.turns import ended, offered, prompt, said

pytestmark = MARKS


async def asked(server, model, words="go"):
    await server.turn(await server.thread(), words)
    return prompt(model.requests[-1])


async def test_pages_and_previews(server, capped):
    thread = await server.thread()
    await server.turn(thread, "needle " * 1000)
    for _ in range(125):
        await server.turn(thread)
    on_it = {"threadId": thread, "searchTerm": "needle"}
    for method, usual, most in (
        ("thread/turns/list", 25, 100),
        ("thread/items/list", 25, 100),
        ("thread/searchOccurrences", 50, 250),
        ("thread/timeline/list", 100, 500),
    ):
        with capped.quickly():
            pages = [await server(method, on_it | {"limit": limit}) for limit in (None, 2**31)]
        assert [len(page["data"]) for page in pages] == [usual, most], method
    assert len((await server("thread/list", {}))["data"][0]["preview"]) == 4096


async def test_a_page_of_threads(server, capped):
    await server.turn(thread := await server.thread())
    await asyncio.gather(*(server("thread/fork", {"threadId": thread}) for _ in range(100)))
    with capped.quickly():
        pages = [await server("thread/list", {"limit": limit}) for limit in (None, 2**31)]
    assert [len(page["data"]) for page in pages] == [25, 100]


async def test_a_search_for_tools(server, model, capped):
    tool = {"type": "function", "description": "parcel", "inputSchema": {"type": "object"}, "deferLoading": True}
    tools = [tool | {"name": f"t{number}"} for number in range(65)]
    shop = {"type": "namespace", "name": "shop", "description": "A shop.", "tools": tools}
    model.will(respond(*(call("tool_search", {"query": "zebra " * n + "parcel", "limit": 999}) for n in (99, 100))))
    with capped.quickly():
        await server.turn(await server.thread(dynamicTools=[shop]))
    assert [output.count("shop.t") for output in model.tool_outputs()] == [64, 0]


async def test_what_a_sub_agent_is_given_and_may_start(server, model, capped):
    def spawn(count):
        return call("spawn_agent", {"items": said("the task") * count}, "multi_agent_v1")

    model.will(respond(spawn(101)))
    await capped.names("at most 100", asked(server, model))
    model.will(respond(spawn(100)))
    await server.turn(await server.thread())
    await until(lambda: len(server.events("turn/completed")) >= 3, seconds=60)
    may_spawn = {('"go"' in prompt(each), "multi_agent_v1" in offered(each)) for each in model.requests}
    assert may_spawn == {(True, True), (False, False)}


async def test_sub_agents_at_once(server, model, capped):
    model.will(respond(*(call("spawn_agent", {"message": "the task"}, "multi_agent_v1") for _ in range(7))))
    with capped.quickly():
        turn = await server.turn(await server.thread())
    spawned = [item["receiverThreadIds"] for item in turn["items"] if item.get("tool") == "spawnAgent"]
    assert sum(map(len, spawned)) == 6


async def test_what_the_model_reads_of_a_command_by_default(server, model, capped):
    model.will(respond(shell("head -c 500000 /dev/zero | tr '\\0' '~'", yield_time_ms=30_000)))
    with capped.quickly():
        await server.turn(await server.thread())
    assert 39_000 < model.tool_outputs()[-1].count("~") <= 4 * 10_000


async def test_a_small_file_of_nearly_the_most_pixels(rig, server, model):
    cap_memory(server.process)
    path = rig.cwd / "a.png"
    path.write_bytes(black_png(13_000))
    await server.turn(await server.thread(), [{"type": "localImage", "path": str(path)}])
    [url] = (part["image_url"] for part in model.requests[-1]["input"][-1]["content"] if "image_url" in part)
    assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == (2048, 2048)


async def test_a_client_that_falls_far_behind_an_ephemeral_thread(rig, model):
    listening = await rig.listen()
    fast, slow = await rig.connect(listening.url), await rig.connect(listening.url)
    await subscribe(slow, thread := await fast.thread(ephemeral=True))
    slow.link.socket.transport.pause_reading()
    model.will(respond(text(*["~" * 2**20] * 8)), respond(*(text("a") for _ in range(4000))))
    with Capped(listening).quickly():
        await fast.turn(thread)
        await fast.turn(thread)
    slow.link.socket.transport.resume_reading()
    assert "too far behind" in (await slow.event("warning"))["message"]


async def test_skills(rig, server, model, capped):
    files = {f"{depth}/" * depth + "SKILL.md": skill(f"level{depth}") for depth in (6, 7)}
    files |= {"many/SKILL.md": skill("many", "[" + "[], " * 2000 + "]")}
    write(rig.home / "skills", files | {"long/SKILL.md": skill("long") + "~" * 2**23})
    with capped.quickly():
        [listed] = (await server("skills/list", {}))["data"]
        sent = await asked(server, model, "$long")
    assert sorted(each["name"] for each in listed["skills"]) == ["level6", "long"]
    assert ["2000 collections" in each["message"] for each in listed["errors"]] == [True]
    assert 262_000 < sent.count("~") < 262_144


async def test_a_plugins_long_command_is_no_skill(rig, server, capped):
    shop = marketplace(rig.user, "demo")
    sizes = {"short": 3000, "long": 4000}
    files = {f"commands/{name}.md": "---\ndescription: a\n---\n" + "x" * size for name, size in sizes.items()}
    write(rig.user / "plugins/demo", files)
    with capped.quickly():
        await server("plugin/install", {"marketplacePath": shop, "pluginName": "demo"})
    [listed] = (await server("skills/list", {}))["data"]
    assert [name for name in sizes if any(each["name"].endswith(name) for each in listed["skills"])] == ["short"]


async def test_hooks_at_once(rig):
    (counts := rig.root / "counts").touch()
    script = f"touch {rig.cwd}/$$; ls {rig.cwd} | wc -l >> {counts}; flock -s {rig.root}/gate rm {rig.cwd}/$$"
    server = await with_hooks(rig, Stop=[group(*(command(f"{script} # {number}") for number in range(40)))])
    with Capped(server).quickly(), (rig.root / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        await server.begin(thread := await server.thread())
        await until(lambda: len(counts.read_text().split()) >= 16, seconds=60)
        fcntl.flock(gate, fcntl.LOCK_UN)
        await ended(server, thread)
    assert (len(runs(server, "stop")), max(map(int, counts.read_text().split()))) == (40, 16)


async def test_hooks_in_the_background(rig):
    hooks = [command(f"exec sleep {600 + number}", **{"async": True}) for number in range(65)]
    server = await with_hooks(rig, Stop=[group(*hooks)])
    await Capped(server).names("64 hooks", server.turn(await server.thread()))
    assert len(server.events("warning")) == 1


async def test_a_hooks_context(rig, model):
    server = await with_hooks(rig, SessionStart=[group(command("head -c 500000 /dev/zero | tr '\\0' '~'"))])
    with Capped(server).quickly():
        assert 5000 < (await asked(server, model)).count("~") <= 4 * 2500


async def test_what_the_model_reads_of_an_mcp_result(rig, model):
    rig.configure(tables=stdio("s", TINY))
    model.will(respond(call("say", {"text": "~", "times": 2**20}, "mcp__s")))
    with Capped(server := await rig.start()).quickly():
        assert 30_000 < (await asked(server, model)).count("~") < 41_000


async def test_the_name_of_an_mcp_tool(rig, model):
    rig.configure(tables=stdio("s" * 1000, TINY))
    with Capped(server := await rig.start()).quickly():
        await asked(server, model)
    (namespace,) = (tool for tool in model.requests[-1]["tools"] if tool.get("name", "").startswith("mcp__s"))
    assert 50 < max(len(namespace["name"] + tool["name"]) for tool in namespace["tools"]) <= 64


async def test_the_time_of_a_hook_at_the_end_of_a_session(rig):
    server = await with_hooks(rig, SessionEnd=[group(command("touch began; sleep 600", timeout=600))])
    cap_memory(server.process)
    await server.turn(thread := await server.thread())
    await server("thread/archive", {"threadId": thread})
    await until((rig.cwd / "began").exists)
    assert [hook["timeoutSec"] for hook in (await server("hooks/list", {}))["data"][0]["hooks"]] == [3]


async def test_a_heavy_picture(rig, server, model, capped):
    Image.frombytes("RGB", (2048, 2048), random.Random(0).randbytes(3 * 2048**2)).save(
        path := rig.cwd / "a.png", compress_level=0
    )
    thread = await server.thread()
    with capped.quickly():
        await server("turn/start", {"threadId": thread, "input": [{"type": "localImage", "path": str(path)}]})
        await ended(server, thread)
    (sent,) = (part["image_url"] for part in model.requests[0]["input"][-1]["content"] if "image_url" in part)
    assert sent.startswith("data:image/jpeg") and len(sent) < 5 << 20


async def test_the_summary_of_memories(rig, model):
    rig.configure(tables="[features]\nmemories = true")
    write(rig.home, {"memories/memory_summary.md": "~" * 2**19})
    with Capped(server := await rig.start()).quickly():
        assert (await asked(server, model)).count("~") == 16_000


async def test_what_a_compaction_keeps_of_the_users_words(server, model, capped):
    thread = await server.thread()
    for _ in range(10):
        await server.turn(thread, "~" * 20_000)
    with capped.quickly():
        since = len(server.log)
        await server("thread/compact/start", {"threadId": thread})
        await ended(server, thread, since=since)
        await server.turn(thread)
    assert 60_000 <= prompt(model.requests[-1]).count("~") <= 4 * 20_000


async def test_what_a_reviewer_reads_and_how_often_it_may_refuse(server, model, capped):
    thread = await server.thread(approvalPolicy="on-request", approvalsReviewer="auto_review")
    for _ in range(20):
        model.will(respond(text("^" * 2500)))
        await server.turn(thread, "~" * 5000)
    for outcome in ["deny", "deny", "allow"] * 5:
        verdict = {"outcome": outcome, "risk_level": "low", "user_authorization": "low", "rationale": "a"}
        model.will(respond(shell("true", sandbox_permissions="require_escalated")), respond(text(json.dumps(verdict))))
    with capped.quickly():
        assert (await server.turn(thread))["status"] == "interrupted"
    assert [each["review"]["status"] for each in server.events("item/autoApprovalReview/completed")].count(
        "denied"
    ) == 10
    read = prompt(model.requests[-1])
    assert abs(read.count("~") - 48_000) < 5000 and abs(read.count("^") - 40_000) < 5000


async def test_the_deltas_that_are_kept_for_replay(server, model, capped):
    model.will(stall(text(*["~" * 2**16] * 200)[:-1]))
    await server.begin(thread := await server.thread())
    await until(
        lambda: sum(len(each["delta"]) for each in server.events("item/agentMessage/delta")) == 200 << 16, seconds=60
    )
    with capped.quickly():
        await subscribe(server, thread, 0)
        await until(lambda: replayed(server) > 3 << 20, seconds=60)
        await server("turn/interrupt", {"threadId": thread, "turnId": server.events("turn/started")[0]["turn"]["id"]})
        await reaches(server, "turn/completed")
    assert replayed(server) < 10 << 20


def replayed(server):
    return sum(len(each["event"]["payload"].get("delta", "")) for each in events(server))


async def test_a_report_takes_the_end_of_a_log(rig, server, capped):
    with open(log := huge(rig.root / "log"), "a") as file:
        file.write("\n" + ("x" * 1023 + "\n") * (17 << 10) + "last")
    report = {"savePath": str(rig.root / "report"), "classification": "bug", "includeLogs": True}
    sent = server.send("feedback/save", report | {"extraLogFiles": [log]})
    await server.wait(lambda message: message.get("id") == sent, timeout=100)
    with zipfile.ZipFile(report["savePath"]) as archive:
        kept = archive.read("attachments/0000/log")
    assert 15 << 20 < len(kept) <= 16 << 20 and kept.endswith(b"last")


async def test_sessions_to_import(rig, server, model, capped):
    def line(content):
        return json.dumps({"type": "user", "message": {"role": "user", "content": content}, "cwd": str(rig.cwd)})

    result = line([{"type": "tool_result", "content": "~" * 10_000}])
    write(rig.user / ".claude/projects/p", {f"{n}.jsonl": f"{line(f'task {n}')}\n{result}" for n in range(51)})
    with capped.quickly():
        [item] = (await server("externalAgentConfig/detect", {"includeHome": True}))["items"]
    assert len(item["details"]["sessions"]) == 50
    del item["details"]["sessions"][1:]
    await server("externalAgentConfig/import", {"migrationItems": [item]})
    await server.event("externalAgentConfig/import/completed")
    [thread] = (await server("thread/list", {}))["data"]
    await server("thread/resume", {"threadId": thread["id"]})
    await server.turn(thread["id"])
    assert 1900 < prompt(model.requests[-1]).count("~") <= 2000


async def test_a_handshake_that_is_too_long_or_never_ends(rig):
    address = urlsplit(url := (listening := await rig.listen()).url)

    async def answer(request):
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write(request.encode())
            return (await asyncio.wait_for(reader.read(), 60))[:12]

    def probe(kibibytes):
        return "GET /readyz HTTP/1.1\r\nHost: a\r\n" + f"Padding: {'x' * 1013}\r\n" * kibibytes

    with Capped(listening).quickly():
        fitting, *refused = await asyncio.gather(*map(answer, [probe(60) + "\r\n", probe(65) + "\r\n", probe(0)]))
    assert (fitting, any(refused)) == (b"HTTP/1.1 200", False)
    assert await (await rig.connect(url)).thread()


async def test_what_a_trace_keeps_of_a_long_text(rig):
    server = await rig.start("--trace", str(trace := rig.root / "trace"))
    with Capped(server).quickly():
        await server("mock/experimentalMethod", {"value": "~" * 2**24})
    await server.close()
    assert 99_900 < max(map(len, re.findall("~+", trace.read_text()))) <= 100_000


@pytest.mark.parametrize("kind", ["items", "fields", "characters"])
async def test_what_a_trace_keeps_of_a_large_message(rig, kind):
    server = await rig.start("--trace", str(trace := rig.root / "trace"))
    many = {
        "items": lambda: ["~" * 10] * 1_000_000,
        "fields": lambda: {str(number): "~" * 10 for number in range(500_000)},
        "characters": lambda: ["~" * 50_000] * 1000,
    }[kind]()
    with Capped(server).quickly():
        server.write(
            json.dumps({"params": {"many": many}, "method": "mock/experimentalMethod", "id": "last"}).encode() + b"\n"
        )
        await server.wait(lambda message: message.get("id") == "last")
    await server.close()
    kept = trace.read_text()
    assert kept.count("~") == (400_000 if kind == "characters" else 49_960)
    assert re.search(r'"id":"last","method":"mock/experimentalMethod".*\[\d+ more (items|fields)', kept)


async def test_what_the_log_keeps_of_a_long_text(rig):
    program = "from appserver.runtime import log; log.warning('a', cause='~' * 2**26)"
    ran = await run(rig, *under_caps([sys.executable, "-c", program]))
    assert 15_900 < ran.err.count("~") <= 16_000
