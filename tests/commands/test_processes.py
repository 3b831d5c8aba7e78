import asyncio
import base64
import contextlib
import os
import re
import sys
from pathlib import Path

import pytest

from appserver.protocol.errors import RpcError
from support.commands import Sleeper, until


class Api:
    """Both families of methods, behind one set of names."""

    def __init__(self, server, family):
        self.server, self.is_command = server, family != "process"
        self.key = {"processId" if self.is_command else "processHandle": "p"}
        self.policy = {"sandboxPolicy": {"type": family}} if self.is_command else {}

    def send(self, verb, **params):
        names = {"start": "spawn", "write": "writeStdin", "resize": "resizePty", "terminate": "kill"}
        name = f"command/exec/{verb}".removesuffix("/start") if self.is_command else f"process/{names[verb]}"
        return self.server.send(name, self.key | params)

    async def __call__(self, verb, **params):
        return await self.server.result(self.send(verb, **params))

    def start(self, script, **params):
        self.since = len(self.server.log)
        self.request = self.send("start", command=["sh", "-c", script], cwd=self.server.cwd, **self.policy, **params)

    def write(self, data, **params):
        return self.send("write", deltaBase64=base64.b64encode(data).decode(), **params)

    async def end(self):
        result = await self.server.result(self.request)
        return result if self.is_command else await self.server.event("process/exited", self.since)

    def deltas(self):
        return self.server.events(f"{'command/exec' if self.is_command else 'process'}/outputDelta", self.since)

    def streamed(self, stream="stdout"):
        return b"".join(base64.b64decode(each["deltaBase64"]) for each in self.deltas() if each["stream"] == stream)


@pytest.fixture(params=["workspaceWrite", "process"])
def api(request, server):
    return Api(server, request.param)


async def test_buffered_output_environment_and_cap(api):
    api.start('echo "$A${HOME-unset}"; echo oops >&2; exit 7', env={"A": "é ", "HOME": None})
    ended = await api.end()
    assert (ended["exitCode"], ended["stdout"], ended["stderr"]) == (7, "é unset\n", "oops\n")
    api.start("seq 100000; echo ab >&2", outputBytesCap=4)
    ended = await api.end()
    assert (ended["exitCode"], ended["stdout"], ended["stderr"]) == (0, "1\n2\n", "ab\n")
    assert api.is_command or (ended["stdoutCapReached"], ended["stderrCapReached"]) == (True, False)


async def test_all_streamed_output_comes_before_the_end(api):
    api.start("seq 100000; echo done >&2", streamStdoutStderr=True)
    assert (await api.end())["stdout"] == ""
    assert "outputDelta" not in api.server.log[-1].get("method", "")
    assert (api.streamed(), api.streamed("stderr")) == (b"".join(b"%d\n" % n for n in range(1, 100001)), b"done\n")
    api.start("seq 100000", streamStdoutStderr=True, outputBytesCap=3)
    await api.end()
    assert (api.streamed(), api.deltas()[-1]["capReached"]) == (b"1\n2", True)


async def test_writes_right_behind_the_spawn_arrive_in_order(api):
    pieces = [bytes([65 + n]) * (100_000 if n % 5 == 0 else 3) for n in range(20)]
    api.start("cat", streamStdin=True)
    writes = [*map(api.write, pieces), api.send("write", closeStdin=True)]
    assert (await api.end())["stdout"].encode() == b"".join(pieces)
    assert [await api.server.result(each) for each in writes] == [{}] * 21


async def test_a_terminal_has_a_size_that_can_change(api):
    api.start("stty size; read x; stty size; echo $x", tty=True, size={"rows": 30, "cols": 100})
    await until(lambda: b"30 100" in api.streamed())
    await api("resize", size={"rows": 50, "cols": 120})
    api.write(b"bye\n")
    assert (await api.end())["exitCode"] == 0
    assert api.streamed().endswith(b"50 120\r\nbye\r\n")


@pytest.mark.differs("no server takes part")
@pytest.mark.parametrize("ending", ["os._exit(0)", "await processes.aclose()"])
async def test_a_stray_ends_though_we_exit_right_after_the_kill(ending):
    sleeper = Sleeper()
    program = f"""
import asyncio, os, sys
from appserver.workspace import process
process._STRAYS_SECONDS = 0.5
async def main():
    processes = process.Processes(None)
    child = processes.spawn(["sh", "-c", "bash -c 'set -m; {sleeper} &'; echo; read _"])
    await child.stdout.read()
    sys.stdin.read()
    await child.aclose()
    {ending}
asyncio.run(main())
"""
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdin=asyncio.subprocess.PIPE)
    await until(sleeper.count, seconds=30)
    await parent.communicate(b"")
    assert parent.returncode == 0
    await until(lambda: not sleeper.count())


@pytest.mark.differs("Codex guesses the encoding of output that is not UTF-8")
async def test_kept_output_is_whole_across_reads(api):
    api.start(r"""yes 'é"😀' | head -n 50000; printf '\342\200\250\303'""")
    assert (await api.end())["stdout"] == 'é"😀\n' * 50_000 + "\u2028\ufffd"


@pytest.mark.differs("Codex leaves what has moved to another group")
@pytest.mark.parametrize("how", ["timeout", "terminate"])
async def test_the_whole_tree_ends(api, how):
    sleeper = Sleeper()
    api.start(f"(setsid {sleeper} &); {sleeper} & {sleeper}; :", timeoutMs=1500 if how == "timeout" else 60_000)
    await until(lambda: sleeper.count() == 3)
    if how == "terminate":
        await api("terminate")
    assert (await api.end())["exitCode"] == (124 if how == "timeout" else 137)
    await until(lambda: not sleeper.count())


@pytest.mark.differs("Codex acknowledges a write that never arrives")
async def test_a_process_that_does_not_read_can_still_be_killed(api):
    api.start("sleep 60", streamStdin=True)
    stuck = api.write(bytes(1 << 20))
    await api("terminate")
    assert (await api.end())["exitCode"] == 137
    with pytest.raises(RpcError, match="stdin is already closed"):
        await api.server.result(stuck)


async def test_a_child_that_keeps_the_output_open_does_not_hold_the_answer(api):
    api.start("echo first; sleep 60 &")
    assert (await api.end())["stdout"] == "first\n"


async def test_misuse_is_refused(api):
    with pytest.raises(RpcError, match=r'no active .* "p"'):
        await api("terminate")
    api.start("sleep 60")
    here = {"command": ["true"], "cwd": api.server.cwd}
    for verb, params, cause in [
        ("start", here, "duplicate active"),
        ("start", here | {"command": []}, "command must not be empty"),
        ("start", here | {"size": {"rows": 1, "cols": 1}}, "size requires tty: true"),
        ("start", here | {"timeoutMs": -1}, "must be non-negative"),
        ("write", {}, "requires deltaBase64 or closeStdin"),
        ("write", {"deltaBase64": "?"}, "invalid deltaBase64"),
        ("write", {"deltaBase64": "YQ=="}, "stdin streaming is not enabled"),
        ("resize", {"size": {"rows": 0, "cols": 1}}, "greater than 0"),
        ("resize", {"size": {"rows": 1, "cols": 1}}, "failed to resize PTY"),
    ]:
        with pytest.raises(RpcError, match=cause):
            await api(verb, **params)
    await api("terminate")


async def test_command_exec_refuses_what_contradicts_itself(server):
    for params, cause in [
        ({"tty": True}, "requires a client-supplied processId"),
        ({"timeoutMs": 1, "disableTimeout": True}, "cannot set both timeoutMs and disableTimeout"),
        ({"outputBytesCap": 1, "disableOutputCap": True}, "cannot set both outputBytesCap and disableOutputCap"),
        ({"permissionProfile": ":workspace", "sandboxPolicy": {"type": "readOnly"}}, "cannot be combined"),
        ({"command": ["no-such-program"], "sandboxPolicy": {"type": "dangerFullAccess"}}, "failed to spawn command"),
    ]:
        with pytest.raises(RpcError, match=cause):
            await server("command/exec", {"command": ["true"], **params})


@pytest.mark.differs("measures our memory")
async def test_a_flood_neither_grows_memory_nor_starves_requests(server):
    def peak_mib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) >> 10

    api = Api(server, "process")
    api.start("true")
    await api.end()
    before = peak_mib()
    api.start("yes", streamStdoutStderr=True, outputBytesCap=None, timeoutMs=None)
    received = 0
    while received < 128 << 20:
        assert (await server("fs/getMetadata", {"path": server.cwd}))["isDirectory"]
        received += sum(len(each["deltaBase64"]) for each in api.deltas())
        del server.log[api.since :]
    await api("terminate")
    assert peak_mib() - before < 64


async def test_closing_a_terminals_input_ends_a_reader(api):
    api.start("cat; echo over", tty=True)
    api.write(b"half a line", closeStdin=True)
    assert ((await api.end())["exitCode"], api.streamed().endswith(b"over\r\n")) == (0, True)


async def test_a_process_ends_with_its_connection(api):
    sleeper = Sleeper()
    api.start(str(sleeper), timeoutMs=60_000)
    await until(sleeper.count)
    assert await api.server.close() == 0
    await until(lambda: not sleeper.count())


async def test_an_interactive_shell_has_job_control(server):
    sleeper, api = Sleeper(), Api(server, "process")
    api.start("exec bash --norc -i", tty=True, timeoutMs=None)
    api.write(f"{sleeper}\n".encode())
    await until(sleeper.count)
    api.write(b"\x03")
    await until(lambda: not sleeper.count())
    api.write(b"exit 5\n")
    assert (await api.end())["exitCode"] == 5


@pytest.mark.differs("counts our descriptors")
async def test_commands_leave_no_descriptor_open(rig, server):
    async def every_ending():
        for policy in ("workspaceWrite", "dangerFullAccess"):
            for params in ({}, {"tty": True}, {"streamStdin": True}, {"timeoutMs": 0}, {"command": ["a\0"]}):
                with contextlib.suppress(RpcError):
                    common = {"command": ["true"], "processId": "p", "sandboxPolicy": {"type": policy}}
                    await server("command/exec", common | params)
        # The search for strays that follows a kill has files of /proc open for a moment.
        async with asyncio.timeout(10):
            while True:
                with contextlib.suppress(FileNotFoundError):
                    targets = [*map(os.readlink, Path(f"/proc/{server.process.pid}/fd").iterdir())]
                    if not any(target.startswith("/proc") for target in targets):
                        return len(targets)
                await asyncio.sleep(0.02)

    assert await every_ending() == await every_ending()
    assert os.listdir(rig.cwd) == []


@pytest.mark.differs("no server takes part")
@pytest.mark.parametrize("options", ["", "terminal=process.TerminalSize()"])
async def test_a_process_ends_though_we_die_before_we_learn_its_id(options):
    sleeper = Sleeper()
    program = f"""
import os, sys
from appserver.workspace import process
process.Child = lambda *_: (sys.stdin.read(), os._exit(0))
process.Processes(None).spawn(["sh", "-c", "trap '' HUP; {sleeper} &"], {options})
"""
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdin=asyncio.subprocess.PIPE)
    await until(sleeper.count, seconds=30)
    await parent.communicate(b"")
    await until(lambda: not sleeper.count())


@pytest.mark.differs("Codex leaves what has moved to another group")
async def test_a_kill_finds_what_has_left_all_but_one_tie(server):
    sleeper, api = Sleeper(), Api(server, "process")
    by_parent, by_mark = f"env -i setsid {sleeper} &", f"(setsid {sleeper} &);"
    by_session = f"env -i bash -c 'set -m; {sleeper} &';"
    api.start(f"exec >/dev/null 2>&1; {by_parent} {by_mark} {by_session} wait", timeoutMs=None)
    await until(lambda: sleeper.count() == 3)
    await api("terminate")
    await api.end()
    await until(lambda: not sleeper.count())


async def test_a_process_starts_while_the_configuration_is_broken(rig, server):
    (rig.home / "config.toml").write_text("= broken")
    api = Api(server, "process")
    api.start("echo mending")
    assert (await api.end())["stdout"] == "mending\n"


@pytest.mark.differs("no process inherits a provider's key")
@pytest.mark.parametrize(
    ("file", "line", "encoding"),
    [
        ("config.toml", 'env_key = "GATE_PASS"', "utf-16"),
        ("config.toml", "env_key = GATE_PASS", "utf-8"),
        ("config.toml", "env_key “GATE_PASS”", "utf-8"),
        ("config.toml", 'env_http_headers = { x-gate = "GATE_PASS"', "utf-8"),
        ("work.config.toml", "env_key = 'GATE_PASS", "utf-8"),
    ],
)
async def test_a_configuration_that_never_loaded_gives_no_key_away(rig, file, line, encoding):
    (rig.home / "config.toml").write_text('profile = "work"')
    (rig.home / file).write_text(f'notify = "$HOME/a"\nnames = ["PLAIN"]\n[model_providers.a]\n{line}\n', encoding)
    api = Api(await rig.start(env={"GATE_PASS": "secret", "PLAIN": "kept"}), "process")
    api.start("echo $GATE_PASS$PLAIN${HOME:+ at home}")
    assert (await api.end())["stdout"] == "kept at home\n"


@pytest.mark.differs("no process inherits a provider's key")
@pytest.mark.parametrize(("name", "at_first"), [("GATE_PASS", ""), ("GATE_KEY", "= broken")])
async def test_a_broken_configuration_gives_no_key_away(rig, name, at_first):
    rig.configure(at_first, f'env_key = "{name}"')
    api = Api(await rig.start(env={name: "secret", "PLAIN": "kept"}), "process")
    with contextlib.suppress(RpcError):
        await api.server("config/read", {})
    rig.configure("= broken", f'env_key = "{name}"')
    api.start(f"echo ${name}$PLAIN")
    assert (await api.end())["stdout"] == "kept\n"
