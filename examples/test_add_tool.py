"""Tests add_tool.py on the scripted model: `pytest examples/test_add_tool.py`."""

import sys
from pathlib import Path

import pytest

from appserver.testing import call, respond, text

pytest_plugins = ["appserver.testing.fixtures"]


@pytest.fixture
def server_command():
    return [sys.executable, Path(__file__).with_name("add_tool.py")]


@pytest.mark.asyncio
async def test_the_model_learns_who_owns_billing(server, model):
    model.will(respond(call("find_owner", {"service": "billing"})), respond(text("Ask payments.")))
    turn = await server.turn(await server.thread(), "Who owns billing?")
    assert model.tool_outputs() == ["payments team"]
    assert turn["items"][-1]["text"] == "Ask payments."
