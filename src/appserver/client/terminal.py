"""One turn in the terminal, with its approvals."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Sequence
from typing import Any

from appserver.client.client import Client, Message
from appserver.client.transcript import Transcript

_EXIT_CODES = {"completed": 0, "failed": 1, "interrupted": 130}


async def run_in_terminal(prompt: str, config: Sequence[str], resume: str | None, params: dict[str, Any]) -> int:
    """Gives the exit code. `params` are those of `thread/start`."""
    transcript = Transcript()
    asking = asyncio.Lock()

    async def approve(request: Message) -> bool:
        async with asking:
            # Lets the transcript catch up with the item that this request is about.
            await asyncio.sleep(0)
            if not sys.stdin.isatty():
                transcript.pose(request)
                transcript.answered("no (there is no terminal to ask)")
                return False
            # What was typed before the question is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            transcript.pose(request)
            answer = await _typed_line()
            transcript.answered(None)
            return answer.strip().lower() in (b"y", b"yes")

    async with Client.in_process(config=config, on_approval=approve) as client:
        if resume:
            await client.request("thread/resume", {"threadId": resume, "excludeTurns": True, **params})
        thread = resume or await client.start_thread(**params)
        transcript.note(f"thread {thread}")
        async for message in client.turn(thread, prompt):
            if message.method == "turn/started":
                turn = {"threadId": thread, "turnId": message.params["turn"]["id"]}
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, client.send, "turn/interrupt", turn)
            transcript.show(message)
        return _EXIT_CODES[message.params["turn"]["status"]]


async def _typed_line() -> bytes:
    loop, terminal, typed = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
    loop.add_reader(terminal, typed.set)
    try:
        await typed.wait()
        return os.read(terminal, 4096)
    finally:
        loop.remove_reader(terminal)
        # The loop made it non-blocking, and stdout usually shares that flag.
        os.set_blocking(terminal, True)
