import os
import socket

import pytest

from support.confinement import ROOT


@pytest.fixture(autouse=True, scope="session")
def _confined():
    cut_off = [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    if not (cut_off and os.geteuid() and all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", ROOT))):
        pytest.exit("these tests remove files and run commands at random: test_confined.py starts them")
