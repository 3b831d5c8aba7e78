"""Fixtures for pytest: put `pytest_plugins = ["appserver.testing.fixtures"]` in conftest.py."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

import pytest
import pytest_asyncio

from appserver.client.links import APPSERVER
from appserver.testing import Driver, Rig, ScriptedModel


@pytest.fixture
def server_command() -> Sequence[str]:
    """What `rig` runs. Override it with your own program, one that calls `Server.main`."""
    return APPSERVER


@pytest.fixture
def scratch() -> Iterator[Path]:
    """An empty folder outside /tmp, where sandboxed commands may write anywhere."""
    root = Path(tempfile.mkdtemp(prefix="appserver-", dir="/var/tmp")).resolve()
    yield root
    shutil.rmtree(root, ignore_errors=True)


@pytest_asyncio.fixture
async def rig(scratch: Path, server_command: Sequence[str]) -> AsyncIterator[Rig]:
    """A home, a project folder and a scripted model. The test fails if a server logs a traceback."""
    async with Rig(scratch, server_command) as entered:
        yield entered
    stderr = scratch / "stderr.log"
    logged = stderr.read_text(errors="replace") if stderr.exists() else ""
    print(logged)
    assert "Traceback (most recent call last)" not in logged


@pytest.fixture
def model(rig: Rig) -> ScriptedModel:
    return rig.model


@pytest_asyncio.fixture
async def server(rig: Rig) -> Driver:
    """A running server that has shaken hands."""
    return await rig.start()
