"""Prints a thread's events from its start, and misses none when the connection breaks: `follow.py URL THREAD`."""

import asyncio
import sys

from appserver import Client


async def follow(url: str, thread: str) -> None:
    last = 0
    while True:
        try:
            async with Client.connect(url) as client:
                async for each in client.events(thread, after=last):
                    last = each["event"]["sequence"]
                    print(last, each["event"]["type"], flush=True)
        except OSError as error:
            print(f"reconnecting: {error}", file=sys.stderr)
            await asyncio.sleep(1)


asyncio.run(follow(*sys.argv[1:]))
