"""What this machine charges a Python program that does nothing else. No code of appserver's runs here."""

import asyncio
import contextlib
import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from benchmarks.run import Figures, Run, ms

_PROGRAMS = {
    "starting Python": "pass",
    "importing asyncio, uvloop and orjson": "import asyncio, uvloop, orjson",
    "an empty typer program": "import typer; typer.run(lambda: None)",
    "importing the MCP SDK": "import mcp.client.session",
}


async def _timed(work: Callable[[], object], times: int = 200) -> float:
    async def once() -> None:
        work()

    return await ms(once, times)


def _replace_durably(folder: str) -> None:
    with open(f"{folder}/draft", "wb", 0) as file:
        file.write(b"x" * 1000)
        os.fsync(file.fileno())
    os.replace(f"{folder}/draft", f"{folder}/file")
    os.fsync(descriptor := os.open(folder, os.O_RDONLY))
    os.close(descriptor)


async def disk_floors(run: Run) -> Figures:
    with contextlib.closing(sqlite3.connect(run.inputs / "floor.sqlite", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (value)")
        commit = await _timed(partial(database.execute, "INSERT INTO rows VALUES (1)"))
    return {
        "a synced SQLite commit, ms": commit,
        "a synced atomic write, ms": await _timed(partial(_replace_durably, str(run.inputs))),
    }


async def python_floors(_: Run) -> Figures:
    figures = {"a hop to a thread, ms": await ms(partial(asyncio.to_thread, int), 200)}
    for name, program in _PROGRAMS.items():
        # An orderly exit would be counted too.
        command = [sys.executable, "-c", f"import atexit, os; atexit.register(os._exit, 0); {program}"]
        figures[f"{name}, ms"] = await _timed(partial(subprocess.run, command, check=True), 9)
    return figures


WORKLOADS = (disk_floors, python_floors)
