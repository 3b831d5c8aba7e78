"""Empty folders that stand in for protected ones which do not exist, since a mount needs something to cover.

Removing one would uncover its name in every sandbox, so each user holds a shared lock and only the last removes it.
The sticky bit tells them from the user's own folders, also after a crash.
"""

import contextlib
import fcntl
import os
import stat

from appserver.workspace.reaper import remove_placeholder
from appserver.workspace.sandbox.access import SandboxError

_ATTEMPTS = 1000


def _is_empty(folder: str) -> bool:
    with contextlib.suppress(PermissionError):
        return not os.listdir(folder)
    return False


def hold(path: str, held: contextlib.ExitStack) -> bool:
    """Keeps something at `path` until `held` closes. False when the user's own file is there, or none can be made."""
    for _ in range(_ATTEMPTS):
        try:
            os.mkdir(path, stat.S_ISVTX | 0o755)
            made = True
        except FileExistsError:
            made = False
        except OSError as error:
            folder = os.path.dirname(path)
            # A command could not make it either, unless it may change the folder's mode first.
            if os.stat(folder).st_uid != os.geteuid() or os.statvfs(folder).f_flag & os.ST_RDONLY:
                return False
            raise SandboxError(f"cannot protect {path}: {error.strerror}") from None
        with contextlib.suppress(FileNotFoundError, BlockingIOError), contextlib.ExitStack() as unless_held:
            mode = os.lstat(path).st_mode
            # Some file systems drop the sticky bit, so any empty folder may be another sandbox's.
            if not (stat.S_ISDIR(mode) and (mode & stat.S_ISVTX or _is_empty(path))):
                return False
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            unless_held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
                unless_held.pop_all()
                held.callback(remove_placeholder, path, descriptor, made)
                return True
        os.sched_yield()
    raise SandboxError(f"cannot protect {path}: another process keeps it locked")
