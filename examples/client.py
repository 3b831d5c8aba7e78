"""Runs a turn, and asks before each command. Arguments go to the server: try `--script examples/script.json`."""

import asyncio
import sys

from appserver import Client, Message


async def approve(request: Message) -> bool:
    answer = await asyncio.to_thread(input, f"Allow {request.params.get('command') or request.method}? [y/N] ")
    return answer == "y"


async def main() -> None:
    async with Client.spawn(*sys.argv[1:], on_approval=approve) as client:
        thread = await client.start_thread(sandbox="workspace-write", approvalPolicy="untrusted")
        async for message in client.turn(thread, "Write hello.txt"):
            if message.method == "item/agentMessage/delta":
                print(message.params["delta"], end="", flush=True)
            elif message.method == "item/completed" and message.params["item"]["type"] == "agentMessage":
                print()
            elif message.method == "turn/completed":
                print(message.params["turn"]["error"] or message.params["turn"]["status"])


asyncio.run(main())
