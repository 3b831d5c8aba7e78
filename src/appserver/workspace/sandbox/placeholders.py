"""Empty folders that stand in for closed paths which do not exist, since a mount needs something to cover.

Removing one would uncover its name in every sandbox, so each user holds a shared lock and only the last removes it.
The sticky bit tells them from the user's own folders, also after a crash.
"""

import contextlib
import fcntl
import itertools
import os
import stat

from appserver.workspace.reaper import remove_placeholder
from appserver.workspace.sandbox.access import SandboxError, lineage

_ATTEMPTS = 1000
# As /tmp is, and no placeholder.
_SHARED = stat.S_ISVTX | stat.S_IWOTH


def _is_empty(folder: str) -> bool:
    with contextlib.suppress(PermissionError), os.scandir(folder) as entries:
        return not any(entries)
    return False


def _is_missing_or_placeholder(path: str) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return True
    return stat.S_ISDIR(mode) and mode & _SHARED == stat.S_ISVTX


def cover(path: str, held: contextlib.ExitStack) -> list[str]:
    """Holds `path`, after the folders that it lacks above it. Gives those that are held."""
    above = [*itertools.takewhile(_is_missing_or_placeholder, lineage(os.path.dirname(path)))]
    return [*itertools.takewhile(lambda step: _hold(step, held), [*reversed(above), path])]


def _hold(path: str, held: contextlib.ExitStack) -> bool:
    """Keeps something at `path` until `held` closes. False when the user's own file is there, or none can be made."""
    for _ in range(_ATTEMPTS):
        try:
            os.mkdir(path, stat.S_ISVTX | 0o755)
            made = True
        except FileExistsError:
            made = False
        except NotADirectoryError:
            return False
        except OSError as error:
            folder = os.path.dirname(path)
            # A command could not make it either, unless it may change the folder's mode first.
            if os.stat(folder).st_uid != os.geteuid() or os.statvfs(folder).f_flag & os.ST_RDONLY:
                return False
            raise SandboxError(f"cannot protect {path}: {error.strerror}") from None
        with contextlib.suppress(FileNotFoundError, BlockingIOError), contextlib.ExitStack() as unless_held:
            mode = os.lstat(path).st_mode
            # Some file systems drop the sticky bit, so any empty folder may be another sandbox's.
            if not stat.S_ISDIR(mode) or mode & _SHARED == _SHARED or not (mode & stat.S_ISVTX or _is_empty(path)):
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
