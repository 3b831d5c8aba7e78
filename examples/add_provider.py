"""A provider of your own, on a server inside this process."""

import asyncio
from collections.abc import AsyncGenerator

from appserver import Client, ModelRequest, Server
from appserver.providers.conversation import text_of

server = Server()


@server.provider("shout")
async def shout(request: ModelRequest) -> AsyncGenerator[str]:
    for word in text_of(request.input[-1]).split():
        yield f"{word.upper()}! "


async def main() -> None:
    async with Client.in_process(server) as client:
        thread = await client.start_thread(modelProvider="shout", model="any", ephemeral=True)
        async for message in client.turn(thread, "hello there"):
            if message.method == "item/agentMessage/delta":
                print(message.params["delta"])


asyncio.run(main())
