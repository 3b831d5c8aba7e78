"""Starts the tests that must not run in the open."""

import re
import sys
from pathlib import Path

import pytest

from support.confinement import ROOT, run_confined

pytestmark = [
    pytest.mark.differs("our own guarantees"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap"),
]
CONFINED = sorted(Path(__file__).with_name("confined").glob("test_*.py"))
MARKED = sorted(path for path in ROOT.glob("tests/*/test_*.py") if re.search(rb"mark\.confined", path.read_bytes()))


@pytest.mark.random
@pytest.mark.parametrize("path", CONFINED, ids=lambda path: path.stem.removeprefix("test_"))
def test_confined(path, record_property):
    for figures in re.findall("figures: (.*)", run_confined(path)):
        record_property("figures", figures)


@pytest.mark.random
@pytest.mark.parametrize("path", MARKED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_fuzzers(path):
    run_confined("-mconfined", path)


@pytest.mark.timeout(600)
def test_the_sandbox_holds_for_an_ordinary_user():
    run_confined("tests/commands/test_sandbox.py", "tests/config/test_enforcement.py")
