import pytest

from support.limits import Capped
from support.plugin_service import service  # noqa: F401


@pytest.fixture
def capped(server):
    return Capped(server)
