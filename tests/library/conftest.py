import pytest


@pytest.fixture
def rig(rig, monkeypatch):
    """A server in this process reads this process's environment."""
    for name, value in rig.env.items():
        monkeypatch.setenv(name, value)
    return rig
