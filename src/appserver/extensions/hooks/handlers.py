"""Runs one hook: a shell command, or a tool of an MCP server."""

from __future__ import annotations

import asyncio
import os
import re
from typing import TYPE_CHECKING, Any

import orjson

from appserver.config.tables import lookup
from appserver.extensions.documents import Json, table
from appserver.extensions.hooks.outcome import HookFailure, Outcome
from appserver.protocol.errors import RpcError
from appserver.runtime.files import make_private_dirs
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.extensions.hooks.hook import Hook
    from appserver.threads.live import LiveThread

MAX_OUTPUT_BYTES = 1 << 20
_PLACEHOLDER = re.compile(r"\$\{([^{}]+)\}")


async def run_hook(thread: LiveThread, hook: Hook, given: Json, outcome: Outcome) -> None:
    seconds = hook.handler["timeout"]
    try:
        async with asyncio.timeout(seconds):
            outcome.read(*await (_run_command if "command" in hook.handler else _call_tool)(thread, hook, given))
    except TimeoutError:
        outcome.fail(f"hook timed out after {seconds}s")
    except (HookFailure, RpcError, OSError, ValueError) as error:
        outcome.fail(str(error))


async def _run_command(thread: LiveThread, hook: Hook, given: Json) -> tuple[int, str, str]:
    if hook.origin.env:
        make_private_dirs(hook.origin.env["PLUGIN_DATA"])
    code, *streams = await thread.app.get(Processes).run(
        [os.environ.get("SHELL") or "/bin/sh", "-c", hook.command],
        cwd=thread.settings.cwd,
        env={**os.environ, **(hook.origin.env or {})},
        stdin=orjson.dumps(given),
        timeout=None,
        limit=MAX_OUTPUT_BYTES + 1,
        leave_daemons=True,
    )
    if code == 0 and len(streams[0]) > MAX_OUTPUT_BYTES:
        raise HookFailure(f"hook stdout exceeded the {MAX_OUTPUT_BYTES}-byte capture limit")
    return code, streams[0].decode(errors="replace"), streams[1].decode(errors="replace")


async def _call_tool(thread: LiveThread, hook: Hook, given: Json) -> tuple[int, str, str]:
    from appserver.extensions.mcp.pool import Servers

    server, arguments = thread.get(Servers).named(hook.handler["server"]), _filled(hook.handler["input"], given)
    result = await server.call_tool(hook.handler["tool"], arguments, {"threadId": thread.id})
    text = "\n".join(str(block["text"]) for block in result["content"] if "text" in table(block))
    if result.get("isError"):
        raise HookFailure(f"MCP tool returned an error: {text}")
    return 0, text, ""


def _filled(template: Any, given: Json) -> Any:
    """A string that is one `${dotted.path}` becomes that value; inside a longer one, its text."""

    def value(found: re.Match[str]) -> Any:
        if (result := lookup(given, found[1].split("."))) is None:
            raise HookFailure(f"hook input placeholder `{found[0]}` was not found")
        return result

    def text(found: re.Match[str]) -> str:
        return result if isinstance(result := value(found), str) else orjson.dumps(result).decode()

    if isinstance(template, dict):
        return {key: _filled(each, given) for key, each in template.items()}
    if isinstance(template, list):
        return [_filled(each, given) for each in template]
    if not isinstance(template, str):
        return template
    return value(whole) if (whole := _PLACEHOLDER.fullmatch(template)) else _PLACEHOLDER.sub(text, template)
