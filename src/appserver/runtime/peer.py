"""A connected client, as the domains see it."""

from __future__ import annotations

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from appserver.runtime.owner import Owner
from appserver.runtime.wire import notification

if TYPE_CHECKING:
    from appserver.protocol.initialize import InitializeParams
    from appserver.runtime.app import App

_question_ids = itertools.count()


class Question:
    """A request to one or more clients. The first reply settles it; an error or a malformed reply gives None."""

    def __init__(self, method: str, params: Mapping[str, Any]) -> None:
        self.id = next(_question_ids)
        self.method, self.params = method, params
        self.answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()


class Peer(Owner, ABC):
    # Whether a thread's stream waits while this client is behind.
    paces_threads = True

    def __init__(self, app: App) -> None:
        super().__init__()
        self.app = app
        self.handshake: InitializeParams | None = None
        self.experimental = False
        self.muted: frozenset[str] = frozenset()
        self.closed = False

    @property
    def name(self) -> str:
        return self.handshake["clientInfo"]["name"] if self.handshake else "appserver"

    @property
    @abstractmethod
    def is_behind(self) -> bool:
        """Whether so much waits for this client that its input is paused."""

    def notify(self, method: str, params: Mapping[str, Any]) -> None:
        self.deliver(method, [notification(method, params)])

    @abstractmethod
    def open_requests(self) -> int:
        """How many of this client's requests await an answer."""

    @abstractmethod
    def deliver(self, method: str, messages: list[bytes]) -> None:
        """Queues encoded notifications, unless this client does not want `method`."""

    @abstractmethod
    def ask(self, question: Question) -> None:
        """Queues a request. It stays open when this client leaves, since another may answer."""

    @abstractmethod
    async def room(self) -> None:
        """Waits while this client is behind. Whatever produces a stream calls this between batches."""
