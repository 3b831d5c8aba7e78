"""One running server: its home, its clients, and the services that are built on first use."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.runtime.additions import Additions
from appserver.runtime.clock import now_ms
from appserver.runtime.home import default_home
from appserver.runtime.owner import Owner
from appserver.runtime.spool import Bytes
from appserver.runtime.wire import notification
from appserver.version import CODEX_VERSION, VERSION

if TYPE_CHECKING:
    from appserver.runtime.peer import Peer

Tap = Callable[[Sequence[Bytes | str], bool], None]


class App(Owner):
    def __init__(self, home: str | None = None, overrides: Sequence[str] = ()) -> None:
        """`overrides` are `key=value` pairs, as given to `-c`."""
        super().__init__()
        self.home = os.path.abspath(home or default_home())
        # By name, so that a folder which is deleted and made again, as by a new checkout, goes on working.
        self._cwd: str | None = None
        with contextlib.suppress(FileNotFoundError):
            self._cwd = os.getcwd()
        self.overrides = tuple(overrides)
        self.started_ms = now_ms()
        self.additions = Additions.of_program or Additions()
        # Called for each new connection; what it gives is shown every message, and whether it is outbound.
        self.tap: Callable[[], Tap] | None = None
        self.peers: set[Peer] = set()

    def folder(self, given: str | None = None) -> str:
        """A client's `cwd` as an absolute path. The default is the folder in which we started."""
        if given and os.path.isabs(given):
            return os.path.normpath(given)
        if self._cwd is None:
            raise RpcError("the server's working folder no longer exists; give an absolute `cwd`")
        return os.path.normpath(os.path.join(self._cwd, given or ""))

    def broadcast(self, method: str, params: Mapping[str, Any]) -> None:
        """Notifies every client that has shaken hands."""
        messages = [notification(method, params)]
        for peer in self.peers:
            peer.deliver(method, messages)


def user_agent(client: str) -> str:
    system = os.uname()
    # The client's name goes into HTTP headers.
    name = "".join(char if " " <= char <= "~" else "_" for char in client)
    return f"{name}/{CODEX_VERSION} ({system.sysname}; {system.machine}) appserver/{VERSION}"
