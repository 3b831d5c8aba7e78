"""Configuring the test MCP servers, and calling them."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

SAMPLE = str(Path(__file__).with_name("mcp_server.py"))
TINY = str(Path(__file__).with_name("tiny_mcp.py"))


def stdio(name, *arguments, extra="required = true", command=sys.executable):
    return f'[mcp_servers.{name}]\ncommand = "{command}"\nargs = {json.dumps(arguments)}\n{extra}\n'


async def use(server, thread, tool, name="s", **arguments):
    """The text that a direct call gives."""
    result = await server(
        "mcpServer/tool/call", {"threadId": thread, "server": name, "tool": tool, "arguments": arguments}
    )
    return result["content"][0]["text"]


def mcp_items(turn):
    return [item for item in turn["items"] if item["type"] == "mcpToolCall"]


def offered(request):
    """The MCP tools in a model request, by namespace."""
    groups = [tool for tool in request["tools"] if tool.get("name", "").startswith("mcp__")]
    return {group["name"]: sorted(tool["name"] for tool in group["tools"]) for group in groups}


@contextlib.asynccontextmanager
async def http_server(kind):
    process = await asyncio.create_subprocess_exec(sys.executable, SAMPLE, kind, stdout=asyncio.subprocess.PIPE)
    try:
        yield (await asyncio.wait_for(process.stdout.readline(), 60)).decode().strip()
    finally:
        process.kill()
        await process.wait()


async def ends(pid):
    """Waits until a process that is not our child is gone, or is only waiting to be reaped."""
    async with asyncio.timeout(10):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            while Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z":
                await asyncio.sleep(0.02)
