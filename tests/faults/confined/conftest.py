import pytest

from support.confinement import is_confined


@pytest.fixture(autouse=True, scope="session")
def _confined():
    if not is_confined():
        pytest.exit("these tests remove files and run commands at random: test_confined.py starts them")
