import pytest

from support.plugin_service import plugin_service
from support.plugins import plugins_on  # noqa: F401


@pytest.fixture
async def service(rig):
    async with plugin_service(rig) as fake:
        yield fake


@pytest.fixture
async def client(rig, service):
    """A server that is signed in."""
    return await rig.start(env=service.env)
