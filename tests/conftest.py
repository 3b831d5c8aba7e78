import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from appserver.testing import Rig
from appserver.testing.rig import APPSERVER
from support.reference import REFERENCE, check_messages

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--reference", action="store_true", help="run the integration tests on Codex instead")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--reference"):
        for item in items:
            if marker := item.get_closest_marker("differs"):
                item.add_marker(pytest.mark.skip(reason=f"ours alone: {marker.args[0]}"))


@pytest.fixture
def scratch():
    # Sandboxed commands may write anywhere in /tmp, and Codex sets up no sandbox for a home there.
    root = Path(tempfile.mkdtemp(prefix="appserver-", dir="/var/tmp")).resolve()
    yield root
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
async def rig(request, scratch):
    async with Rig(scratch, REFERENCE if request.config.getoption("--reference") else APPSERVER) as rig:
        yield rig
    stderr = scratch / "stderr.log"
    logged = stderr.read_text(errors="replace") if stderr.exists() else ""
    print(logged)
    assert "Traceback (most recent call last)" not in logged
    for server in rig.servers:
        check_messages(server)


@pytest.fixture
def model(rig):
    return rig.model


@pytest.fixture
async def server(rig):
    return await rig.start()
