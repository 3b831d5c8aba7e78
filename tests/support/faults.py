"""What the tests of faults share."""

import asyncio
import contextlib
import re

from appserver.protocol.errors import RpcError
from support.chatgpt import FakeChatgpt


async def start_enclosed(rig, *arguments):
    """A server whose every address leads to the scripted model, whatever becomes of its configuration."""
    url = rig.model.url
    env = FakeChatgpt(rig).env | {"http_proxy": url, "https_proxy": url, "CODEX_OSS_BASE_URL": f"{url}/v1"}
    fixed = ["-c", f'openai_base_url="{url}/v1"', "-c", f'chatgpt_base_url="{url}/backend"']
    return await rig.start(*fixed, *arguments, env=env)


async def attempt(server, method, params=None):
    """The result, or None for a refusal."""
    with contextlib.suppress(RpcError):
        return await server(method, params)


async def settle(server, since=0, patience=2):
    """Waits until every turn has ended, and interrupts those that take long, such as one that retries."""
    for _ in range(30):
        # A turn begins just after its request is answered.
        await server("thread/loaded/list", {})
        states = {event["threadId"]: event["status"]["type"] for event in server.events("thread/status/changed", since)}
        running, now = [thread for thread, state in states.items() if state == "active"], len(server.log)
        if not running:
            return
        try:
            async with asyncio.timeout(patience):
                await _end_of(server, running[0], now)
        except TimeoutError:
            await attempt(server, "turn/interrupt", {"threadId": running[0], "turnId": ""})
            await _end_of(server, running[0], now)


async def _end_of(server, thread, since):
    def ends(message):
        params = message["params"] if message.get("method") == "thread/status/changed" else {}
        return params.get("threadId") == thread and params["status"]["type"] != "active"

    await server.wait(ends, since)


class Findings:
    """The tracebacks that servers log, each kind once, with the input that came before it."""

    def __init__(self, rig):
        self._log, self._found = rig.root / "stderr.log", {}

    def look(self, cause):
        logged = self._log.read_text(errors="replace")
        self._log.write_bytes(b"")
        for trace in re.findall(r"Traceback \(most recent call last\):\n(?:[ |+].*\n)+.*", logged):
            frames = re.findall(r'File ".*/appserver/(.*)", line (\d+).*\n(.*)', trace)[-3:]
            shown = "".join(f"\n  {file}:{line} {code.strip()}" for file, line, code in frames)
            self._found.setdefault(str(frames[-1:]), f"{cause!r:.600}{shown}\n  {trace.splitlines()[-1]:.300}")

    def add(self, problem, cause):
        self._found.setdefault(problem, f"{cause!r:.600}\n  {problem}")

    def check(self):
        self.look("at the end")
        if self._found:
            raise AssertionError("\n" + "\n".join(self._found.values()))
