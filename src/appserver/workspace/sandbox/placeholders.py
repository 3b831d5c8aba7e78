"""Empty folders that stand in for protected ones which do not exist, since a mount needs something to cover.

Removing one would uncover its name in every sandbox, so each user holds a shared lock and only the last removes it.
The sticky bit tells them from the user's own folders, also after a crash.
"""

import contextlib
import fcntl
import os
import stat

from appserver.workspace.sandbox.access import SandboxError

_ATTEMPTS = 1000


def hold(path: str) -> int | None:
    """Keeps something at `path`. Gives the lock, or None when the user's own file is there or none can be made."""
    for _ in range(_ATTEMPTS):
        try:
            with contextlib.suppress(FileExistsError):
                os.mkdir(path, stat.S_ISVTX | 0o755)
        except OSError as error:
            folder = os.path.dirname(path)
            # A command could not make it either, unless it may change the folder's mode first.
            if os.stat(folder).st_uid != os.geteuid() or os.statvfs(folder).f_flag & os.ST_RDONLY:
                return None
            raise SandboxError(f"cannot protect {path}: {error.strerror}") from None
        with contextlib.suppress(FileNotFoundError, BlockingIOError), contextlib.ExitStack() as unless_held:
            status = os.lstat(path)
            if not (stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX):
                return None
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            unless_held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
                unless_held.pop_all()
                return descriptor
        os.sched_yield()
    raise SandboxError(f"cannot protect {path}: another process keeps it locked")
