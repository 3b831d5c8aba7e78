"""Runs tests as an ordinary user inside bubblewrap: no network, no other process, and only scratch folders writable."""

import compileall
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support import effort
from support.reference import CACHE, generated

ROOT = Path(__file__).parents[2]
SMALL_DISK = Path("/mnt/small")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc")
_SCRATCH = {"/tmp": 1 << 28, "/var/tmp": 1 << 32, str(SMALL_DISK): 1 << 23}
_NOBODY = ("--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all", "--ambient-caps=-all")


def is_confined():
    cut_off = [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    return cut_off and os.geteuid() != 0 and all(os.statvfs(path).f_flag & os.ST_RDONLY for path in ("/", ROOT))


def pytest_collection_modifyitems(items):
    if not is_confined():
        items[:] = [item for item in items if not item.get_closest_marker("confined")]


def _visible():
    """The system and this Python alone. Of the rest, even a read-only mount would leave the sockets open."""
    options = []
    for path in sorted({*_SYSTEM, sys.base_prefix, sys.prefix, str(ROOT)}):
        options += ["--perms", "0755", "--dir", os.path.dirname(path), "--ro-bind-try", path, path]
    # The cache is private to its owner.
    schemas = str(generated("generate-json-schema", "--experimental"))
    return [*options, "--tmpfs", str(CACHE), "--ro-bind", schemas, schemas]


def _command():
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc"]
    for path, size in _SCRATCH.items():
        command += ["--size", str(size), "--tmpfs", path]
    command += [*_visible(), "--remount-ro", "/", "--chdir", str(ROOT)]
    if os.geteuid():
        return command
    # Python may be under root's home, so root first makes the view in which another user can run it.
    view = ["bwrap", "--die-with-parent", *_visible(), "--dev", "/dev", "--bind", "/proc", "/proc", "--dir", "/tmp"]
    # A change of user clears the signal that ends a process with its parent.
    return [*view, "--cap-add", "ALL", shutil.which("setpriv"), *_NOBODY, "--pdeathsig=keep", *command]


def run_confined(*arguments):
    """Gives the output of pytest, or fails with it."""
    # No bytecode can be written inside.
    compileall.compile_dir(ROOT / "src", quiet=2)
    options = ["-qs", "-pno:cacheprovider", "--tb=short"]
    options += [f"--scale={effort.SCALE}", f"--seed={effort.SEED}", f"--timeout={effort.rounds(500)}"]
    ran = subprocess.run(
        [*_command(), sys.executable, "-m", "pytest", *options, *arguments],
        env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": "/tmp"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if ran.returncode:
        pytest.fail(ran.stdout[-100_000:], pytrace=False)
    return ran.stdout
