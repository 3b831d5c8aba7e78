import pytest

from support.plugins import with_plugins


@pytest.fixture(autouse=True)
def _plugins_on(rig):
    with_plugins(rig)
