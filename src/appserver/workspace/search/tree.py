"""The entries under one root, kept between searches. A refresh reads again only the folders that changed."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections import deque
from collections.abc import Callable

from appserver.protocol.errors import RpcError
from appserver.runtime.files import Stamp, is_present, open_small, stamp
from appserver.workspace.sandbox.access import PROTECTED_NAMES
from appserver.workspace.search.ignore import Rules

MAX_ENTRIES = 2_000_000
# A folder takes ten times the memory of a file.
MAX_FOLDERS = 500_000
# A change this soon after the last can leave a file's times as they were.
_CLOCK_STEP_NS = 20_000_000
_IGNORE_FILES = frozenset({".git", ".gitignore", ".ignore"})
_UNKNOWN = (0, 0, 0, 0)
_NONE: frozenset[str] = frozenset()

# Ignore files, the one that counts most first, each with the length of its folder's path.
_Ignores = tuple[tuple[Rules, int], ...]


class Folder:
    __slots__ = ("above", "children", "ignores", "in_git", "names", "path", "size", "stamps")

    def __init__(self, path: str, above: Folder | None) -> None:
        """`path` ends in a slash."""
        self.path, self.above = path, above
        # Files, then subfolders, with slashes between. A string for each would take five times the memory.
        self.names, self.size = "", 0
        self.children: dict[str, Folder] = {}
        self.stamps: dict[str, Stamp] = {}
        self.ignores: _Ignores = ()
        self.in_git = False

    def load_ignores(self, present: frozenset[str]) -> None:
        ignores, self.in_git = (self.above.ignores, self.above.in_git) if self.above else ((), False)
        sources = []
        if ".git" in present:
            ignores, self.in_git = (), True
            sources += [_global_excludes(self.note), f"{self.path}.git/info/exclude"]
        if ".gitignore" in present and self.in_git:
            sources.append(f"{self.path}.gitignore")
        if ".ignore" in present:
            sources.append(f"{self.path}.ignore")
        for source in sources:
            self.note(source)
            if os.path.isfile(source):
                with contextlib.suppress(OSError), open(source, encoding="utf-8-sig", errors="replace") as file:
                    if rules := _rules(file.read(1 << 20)):
                        ignores = ((rules, len(self.path)), *ignores)
        if ignores != self.ignores:
            self.ignores, self.children = ignores, {}

    def note(self, path: str, descriptor: int | None = None) -> None:
        current = stamp(path if descriptor is None else descriptor)
        self.stamps[path] = _UNKNOWN if current and abs(time.time_ns() - current[3]) < _CLOCK_STEP_NS else current

    def read(self) -> bool:
        """Whether its entries are news. They are not after an editor has saved a file by renaming."""
        before, self.stamps = (self.names, len(self.children)) if self.stamps else None, {}
        files, subfolders = self._entries()
        names = "/".join(files + subfolders)
        count = len(files) + len(subfolders)
        try:
            names.encode()
        except UnicodeEncodeError:
            files, subfolders = _openable(files), _openable(subfolders)
        was_in_git, present = self.in_git, _NONE
        if "/." in names or names[:1] == ".":
            for name in PROTECTED_NAMES:
                if name in subfolders and not is_present(f"{self.path}{name}"):
                    # A placeholder of the sandbox, which `git init` may yet fill.
                    self.note(f"{self.path}{name}")
                    subfolders.remove(name)
            present = _IGNORE_FILES.intersection(files + subfolders)
            if ".git" in subfolders:
                subfolders.remove(".git")
        self.load_ignores(present)
        if self.ignores:
            files, subfolders = self._kept(files, False), self._kept(subfolders, True)
        self.size = len(files) + len(subfolders)
        self.names = names if self.size == count else "/".join(files + subfolders)
        known, self.children = self.children if self.in_git == was_in_git else {}, {}
        for name in subfolders:
            self.children[name] = known.get(name) or Folder(f"{self.path}{name}/", self)
        return before != (self.names, len(subfolders))

    def _entries(self) -> tuple[list[str], list[str]]:
        """This is most of a first search. Given a path, `scandir` would build and decode one for each entry."""
        files: list[str] = []
        subfolders: list[str] = []
        try:
            descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
            try:
                self.note(self.path, descriptor)
                for entry in os.scandir(descriptor):
                    if entry.is_file(follow_symlinks=False):
                        files.append(entry.name)
                    elif entry.is_dir(follow_symlinks=False) or self._leads_elsewhere(self.path + entry.name):
                        subfolders.append(entry.name)
                    else:
                        files.append(entry.name)
            finally:
                os.close(descriptor)
        except OSError as error:
            # Other errors, such as a lack of descriptors, may pass with no change to the folder.
            if isinstance(error, (FileNotFoundError, PermissionError)):
                self.note(self.path)
            else:
                self.stamps[self.path] = _UNKNOWN
        return files, subfolders

    def _leads_elsewhere(self, link: str) -> bool:
        """True for a link to a folder, unless following it would go round in a circle."""
        if not os.path.exists(link):
            # A folder may yet be made where it leads.
            self.stamps[link] = None
            return False
        if not os.path.isdir(link):
            return False
        target, folder = os.path.join(os.path.realpath(link), ""), self
        while not os.path.join(os.path.realpath(folder.path), "").startswith(target):
            if folder.above is None:
                return True
            folder = folder.above
        return False

    def _kept(self, names: list[str], are_folders: bool) -> list[str]:
        if not names:
            return names
        places = [
            (rules.verdict, self.path[start:])
            for rules, start in self.ignores
            if rules.mention(self.path[start:], names, are_folders)
        ]
        if not places:
            return names
        kept = []
        for name in names:
            for verdict, place in places:
                if (ignored := verdict(place, name, are_folders)) is not None:
                    break
            if not ignored:
                kept.append(name)
        return kept


class Tree:
    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")
        self.folders: list[Folder] = []
        self._top: Folder | None = None
        self._outer_stamps: dict[str, Stamp] = {}

    def is_current(self) -> bool:
        return bool(self.folders) and not _changed(self._outer_stamps, *[folder.stamps for folder in self.folders])

    def refresh(self, abandoned: Callable[[], bool]) -> bool:
        """Whether anything changed. `folders` has the shallow ones first."""
        if self.is_current():
            return False
        if self._top is None or _changed(self._outer_stamps):
            self._top = Folder(self.root, self._outer_folders())
        changed = not self.folders
        self.folders, folders, count, due = [], [], 0, deque([self._top])
        while due and not abandoned():
            folder = due.popleft()
            if not folder.stamps or _changed(folder.stamps):
                changed |= folder.read()
            folders.append(folder)
            due += folder.children.values()
            count += folder.size
            if count > MAX_ENTRIES or len(folders) + len(due) > MAX_FOLDERS:
                self._top = None
                limit = f"{MAX_ENTRIES:,} files and folders" if count > MAX_ENTRIES else f"{MAX_FOLDERS:,} folders"
                raise RpcError(f"cannot search {self.root}: it holds more than {limit}")
        self.folders = [] if due else folders
        return changed

    def _outer_folders(self) -> Folder | None:
        """The ignore files above the root count too, from the top of its repository down."""
        paths, path = [], self.root
        while path != "/" and not is_present(f"{path}.git"):
            path = os.path.join(os.path.dirname(path[:-1]), "")
            paths.append(path)
        in_git = is_present(f"{path}.git")
        # Each folder that was passed may yet become a repository.
        heads = [f"{outer}.git/HEAD" for outer in (paths[:-1] if in_git else paths)]
        folder, self._outer_stamps = None, {head: stamp(head) for head in heads}
        for outer in reversed(paths if in_git else []):
            folder = Folder(outer, folder)
            folder.load_ignores(_IGNORE_FILES if folder.above is None else _IGNORE_FILES - {".git"})
            self._outer_stamps |= folder.stamps
        return folder


def _openable(names: list[str]) -> list[str]:
    """A client could not open a name that is not UTF-8."""
    return [name for name in names if name.encode(errors="ignore") == os.fsencode(name)]


def _changed(*groups: dict[str, Stamp]) -> bool:
    for stamps in groups:
        for path in stamps:
            if stamp(path) != stamps[path]:
                return True
    return False


@functools.lru_cache(256)
def _rules(text: str) -> Rules:
    return Rules(text)


def _global_excludes(note: Callable[[str], None]) -> str:
    """The user's `core.excludesFile`, or git's default for it."""
    settings, named = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git"), None
    for path in (f"{settings}/config", os.path.expanduser("~/.gitconfig")):
        note(path)
        with (
            contextlib.suppress(OSError),
            open(path, encoding="utf-8-sig", errors="replace", opener=open_small) as file,
        ):
            named = _excludes_named_in(file.read()) or named
    return os.path.expanduser(named.strip('"')) if named else f"{settings}/ignore"


@functools.lru_cache(2)
def _excludes_named_in(text: str) -> str | None:
    import configparser

    parser = configparser.ConfigParser(strict=False, allow_no_value=True, interpolation=None)
    with contextlib.suppress(configparser.Error):
        parser.read_file(line.lstrip() for line in text.split("\n"))
    return parser.get("core", "excludesfile", fallback=None)
