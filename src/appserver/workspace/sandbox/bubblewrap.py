"""The sandbox on Linux: namespaces by bubblewrap, and a seccomp filter."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache

from appserver.workspace.process import exited
from appserver.workspace.sandbox import placeholders, seccomp
from appserver.workspace.sandbox.access import Access, Mode, SandboxError, lineage
from appserver.workspace.sandbox.enclosure import Enclosure

# Every child of ours has a session of its own already, so `--new-session` would only take it out of our reach.
_ISOLATION = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL")
_SETSID = "/usr/bin/setsid" if os.path.exists("/usr/bin/setsid") else "setsid"
_TEARDOWN_SECONDS = 10


class Bubblewrap(Enclosure):
    contained = True

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], terminal: bool, cwd: str, access: Access) -> None:
        program, calls = _find(access), seccomp.program(os.uname().machine, access.network)
        # The terminal is taken inside, or Ctrl-C would reach bubblewrap and end everything.
        command = [_SETSID, "-c", "--", *argv] if terminal else argv
        made = []
        with contextlib.ExitStack() as held:
            for path, mode in access.modes.items():
                # Not for credentials: the server may have to store them meanwhile.
                if (mode == "read" or path in access.denied) and access.mode(os.path.dirname(path)) == "write":
                    made += placeholders.cover(path, held)
            held.callback(os.close, filter_file := os.memfd_create("seccomp"))
            held.callback(os.close, status_file := os.memfd_create("status"))
            os.pwrite(filter_file, calls, 0)
            options = [*_ISOLATION, *(() if access.network else ("--unshare-net",)), *_mounts(access)]
            self._held = held.pop_all()
        options += ["--chdir", cwd, "--seccomp", str(filter_file), "--json-status-fd", str(status_file)]
        # bubblewrap itself runs outside the sandbox, so it must not load libraries from where commands write.
        for name in (loader := [name for name in env if name.startswith("LD_")]):
            options += ["--setenv", name, env[name]]
        outside = {name: value for name, value in env.items() if name not in loader}
        super().__init__([program, *options, "--", *command], outside)
        self.descriptors, self.placeholders = [filter_file, status_file], made

    async def aclose(self) -> bool:
        with self._held:
            status = os.pread(self.descriptors[1], 4096, 0)
            # The namespace's first process ends after all others. While they live, its mounts must stay covered.
            if (first := re.search(rb'"child-pid": (\d+)', status)) and not _is_childless(pid := int(first[1])):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(exited(pid), _TEARDOWN_SECONDS)
        return b'"exit-code"' in status


def _is_childless(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/task/{pid}/children", "rb", buffering=0) as children:
            return not children.read(1)
    except OSError:
        return False


@cache
def _installed() -> list[str]:
    paths = (os.path.join(folder, "bwrap") for folder in os.get_exec_path() if os.path.isabs(folder))
    return [path for path in paths if os.access(path, os.X_OK)]


def _find(access: Access) -> str:
    for path in _installed():
        # One that a command could have replaced, or linked to another program, is no sandbox.
        places = os.path.realpath(path), os.path.realpath(os.path.dirname(path))
        if "write" not in map(access.mode, places) or access.mode("/usr/bin") == "write":
            return path
    _installed.cache_clear()
    raise SandboxError("`bwrap` is not on PATH outside the writable folders; install your system's bubblewrap package")


def _mounts(access: Access) -> list[str]:
    changes: dict[str, Mode] = {}
    for path, mode in access.modes.items():
        if path != "/" and mode != access.mode(os.path.dirname(path)):
            # A mount point cannot be renamed, so those above keep a command from moving the path out of the way.
            pinned = [path, *(above for above in lineage(path) if above != "/" and access.mode(above) == "write")]
            changes.update((each, access.mode(each)) for each in pinned if os.path.exists(each))
    options = ["--bind" if access.modes["/"] == "write" else "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    sealing: list[str] = []
    for path, mode in sorted(changes.items()):
        if mode != "deny":
            options += ["--bind" if mode == "write" else "--ro-bind", path, path]
        elif os.path.isdir(path):
            # The exceptions inside it need a way in, and mount points that are made before it turns read-only.
            crossed = any(each.startswith(f"{path}/") for each in changes)
            options += ["--perms", "0755" if crossed else "0000", "--tmpfs", path]
            sealing += ["--remount-ro", path]
        else:
            options += ["--ro-bind", "/dev/null", path]
    return options + sealing
