import pytest

from appserver.testing.rig import APPSERVER
from support.exercised import exercised, is_ours, pytest_runtest_logreport, pytest_sessionfinish  # noqa: F401
from support.limits import under_caps
from support.reference import REFERENCE, check_messages
from support.round_trip import check_round_trip

pytest_plugins = ["appserver.testing.fixtures", "support.effort", "support.confinement"]


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="fail unless every method and message was exercised")
    parser.addoption("--reference", action="store_true", help="run the integration tests on Codex instead")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--reference"):
        for item in items:
            if marker := item.get_closest_marker("differs"):
                item.add_marker(pytest.mark.skip(reason=f"ours alone: {marker.args[0]}"))
        items[:] = [item for item in items if "rig" in item.fixturenames]


@pytest.fixture
def server_command(request):
    if request.config.getoption("--reference"):
        return REFERENCE
    return under_caps(APPSERVER) if request.node.get_closest_marker("capped") else APPSERVER


@pytest.fixture
def rig(rig, request):
    yield rig
    on_reference = request.config.getoption("--reference")
    for server in rig.servers:
        check_messages(server)
        # Some tests run both.
        if is_ours(server) != on_reference:
            request.node.user_properties.append(("exercised", sorted(exercised(server))))
            if on_reference:
                check_round_trip(server)
