"""Runs a program to its end, in a rig."""

import asyncio
from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).parents[2] / "examples"


class Finished(NamedTuple):
    code: int
    stdout: str
    stderr: str


async def run(rig, *command, stdin=b"", env=None):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=rig.cwd, env=rig.env | (env or {})
    )
    stdout, stderr = await process.communicate(stdin)
    return Finished(process.returncode, stdout.decode(), stderr.decode())
