"""A server that takes the paths which it would on macOS, as far as this kernel can run them."""

import sys

_PROGRAM = """
import asyncio, ctypes.util, fcntl, mmap, os, subprocess, sys, uuid, uvloop
from appserver.__main__ import main

sys.platform = "darwin"
sys.modules["inotify_simple"] = None
del fcntl.F_SETPIPE_SZ, mmap.MADV_HUGEPAGE
for name in "O_PATH fdatasync getxattr memfd_create pidfd_open pipe2 posix_fadvise setxattr".split():
    delattr(os, name)
main()
"""
AS_ON_MACOS = (sys.executable, "-c", _PROGRAM)
