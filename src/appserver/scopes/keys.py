"""The kinds of scope. Requests with the same key run one at a time, in the order that they arrived."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple


class Scope(NamedTuple):
    kind: str
    # The first of these params that is given completes the key. With none given, the request has no scope.
    fields: tuple[str, ...] = ()
    per_connection: bool = False
    shared: bool = False

    def key(self, connection: Hashable, params: Any) -> Hashable | None:
        if not self.fields:
            return self.kind
        for field in self.fields:
            if value := params.get(field):
                return self.kind, connection if self.per_connection else None, value
        return None


THREAD = Scope("thread", ("threadId",))
THREAD_OR_PATH = Scope("thread", ("threadId", "path"))
COMMAND = Scope("command", ("processId",), per_connection=True)
PROCESS = Scope("process", ("processHandle",), per_connection=True)
WATCH = Scope("watch", ("watchId",), per_connection=True)
SEARCH_SESSION = Scope("search session", ("sessionId",))
OAUTH = Scope("oauth", ("name",))


def exclusive(resource: str) -> Scope:
    return Scope(f"global:{resource}")


def shared_read(resource: str) -> Scope:
    """Runs together with the shared reads next to it in the queue."""
    return Scope(f"global:{resource}", shared=True)
