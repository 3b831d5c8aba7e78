"""Where an import reads and writes: the user's home, or one repository."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from appserver.config.document import parse, read_text
from appserver.config.projects import down_from_root
from appserver.config.tables import merge
from appserver.extensions.documents import Json, is_inside, read_object
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.app import App


class Creation(NamedTuple):
    name: str
    target: str
    # Writes the file or folder at the path that it is given.
    build: Callable[[str], None]


class Step(NamedTuple):
    """One thing to import."""

    source: str
    # A function does it, and gives the name of what it made.
    work: Creation | Callable[[], Awaitable[str]]
    # How `details` lists it.
    detail: Json | None = None


class Plan(NamedTuple):
    description: str
    steps: list[Step]


class Place:
    """Its methods block."""

    def __init__(self, app: App, cwd: str | None) -> None:
        self.app, self.user = app, os.path.expanduser("~")
        if cwd and not os.path.isdir(cwd):
            raise RpcError(f"there is no folder {cwd}")
        self.repository = down_from_root(os.path.abspath(cwd), {})[0] if cwd else None
        self.root = self.repository or self.user
        self.claude = f"{self.root}/.claude"
        self.codex = f"{self.repository}/.codex" if self.repository else app.home
        self.config_path = f"{self.codex}/config.toml"
        self.skills = f"{self.root}/.agents/skills"

    def holds(self, path: str) -> bool:
        """A repository's links must not make us copy a private file into it, or write outside it."""
        return not self.repository or is_inside(path, self.repository)

    def writable(self, path: str) -> str:
        if not self.holds(path):
            raise RpcError(f"{path} leads out of the repository")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def document(self, path: str) -> Json:
        try:
            return read_object(path) if self.holds(path) else {}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except ValueError as error:
            raise RpcError(f"cannot read {path}: {error}") from None

    @cached_property
    def config(self) -> Json:
        return parse(read_text(self.config_path), self.config_path)

    @cached_property
    def settings(self) -> Json:
        return merge(*(self.document(f"{self.claude}/{name}.json") for name in ("settings", "settings.local")))

    @property
    def shareable_settings(self) -> Json:
        """What we write in a repository gets committed, so it takes nothing from the private settings.local.json."""
        return self.document(f"{self.claude}/settings.json") if self.repository else self.settings
