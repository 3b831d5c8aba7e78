import sys
from pathlib import Path

import pytest

from support.node import NODE_PATH, install
from support.reference import CODEX

PACKAGES = ("@agentclientprotocol/codex-acp@2.14.1", "ai-sdk-provider-codex-cli@2.2.1", "ai@7.1.24", "zod@4.7.0")


@pytest.fixture(scope="session")
def node_modules():
    # Their optional dependency is Codex's binary, so without it they can only be running the one under test.
    return install("clients", "--omit=optional", *PACKAGES)


@pytest.fixture
def executable(request):
    return CODEX if request.config.getoption("--reference") else str(Path(sys.executable).with_name("appserver"))


@pytest.fixture
def env(rig):
    rig.configure(tables=f'[features]\nplugins = false\n[projects."{rig.cwd}"]\ntrust_level = "trusted"')
    return rig.env | {"PATH": NODE_PATH}
