import pytest

from support.plugin_service import service  # noqa: F401
from support.plugins import plugins_on  # noqa: F401


@pytest.fixture
async def client(rig, service):  # noqa: F811
    """A server that is signed in."""
    return await rig.start(env=service.env)
