"""A loaded thread: its state, its subscribers, and the questions that wait for them."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from appserver.config.store import ConfigStore
from appserver.protocol.errors import TurnFailure
from appserver.runtime.owner import Owner
from appserver.runtime.peer import Peer, Question
from appserver.runtime.wire import notification
from appserver.threads import records
from appserver.threads.announce import announce

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.threads import ThreadActiveFlag, ThreadStatus
    from appserver.runtime.app import App
    from appserver.threads.history import History
    from appserver.threads.rollout import RolloutWriter
    from appserver.threads.settings import Origin, Settings


class LiveThread(Owner):
    def __init__(self, app: App, origin: Origin, history: History, rollout: RolloutWriter | None) -> None:
        """A thread without a rollout is ephemeral."""
        super().__init__()
        self.app, self.origin, self.history, self.rollout = app, origin, history, rollout
        self.id = origin.id
        self.config_overrides: dict[str, Any] | None = None
        self.raw_events = False
        self.subscribers: set[Peer] = set()
        # The last number spent. Observers get a record's first number: `Deltas` spends one for each of its texts.
        self.sequence = 0
        self.observers: list[Callable[[int, records.Record], None]] = []
        self._holds = 0
        self.status: ThreadStatus = {"type": "idle"}
        self.active_turn_id: str | None = None
        self._questions: dict[Question, ThreadActiveFlag | None] = {}

    @property
    def settings(self) -> Settings:
        assert self.history.settings
        return self.history.settings

    def config(self) -> Config:
        return self.app.get(ConfigStore).load(self.settings.cwd, self.config_overrides)

    def apply_settings(self, settings: Settings) -> None:
        if settings != self.history.settings:
            self.commit(records.SettingsApplied(settings))

    def commit(self, record: records.Record) -> None:
        """Stores a change and shows it. Raises OSError, having shown nothing, when it cannot be stored."""
        if self.rollout:
            self.rollout.append(record)
        self._show(record)

    async def end_turn(self, record: records.TurnEnded) -> None:
        """The turn is on disk before a client hears that it ended. If it cannot be, it ends as failed."""
        try:
            if self.rollout:
                self.rollout.append(record)
                await asyncio.to_thread(self.rollout.sync)
        except OSError as error:
            record.turn["status"] = "failed"
            record.turn["error"] = TurnFailure(f"cannot save the turn: {error.strerror}").view()
        self._show(record)

    def _show(self, record: records.Record) -> None:
        self.history.apply(record)
        if type(record) is records.TurnStarted:
            self.active_turn_id = record.turn["id"]
            self._update_activity()
        elif type(record) is records.TurnEnded:
            self.active_turn_id = None
            self._set_status({"type": "systemError"} if record.turn["status"] == "failed" else {"type": "idle"})
        if self.subscribers and (announcement := announce(self.id, record, self.raw_events)):
            for peer in self.subscribers:
                peer.deliver(*announcement)
        first = self.sequence + 1
        self.sequence += len(record.texts) if type(record) is records.Deltas else 1
        for observe in self.observers:
            observe(first, record)

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """Keeps the thread loaded, though it has no subscriber and no turn. Enter it in an ExitStack to hold it on."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1

    def notify(self, method: str, params: Mapping[str, Any]) -> None:
        """Tells the subscribers of something that is not history. `threadId` is added."""
        messages = [notification(method, {"threadId": self.id, **params})]
        for peer in self.subscribers:
            peer.deliver(method, messages)

    async def room(self) -> None:
        for peer in tuple(self.subscribers):
            if peer.paces_threads:
                await peer.room()

    async def ask(self, method: str, params: Mapping[str, Any], flag: ThreadActiveFlag | None = None) -> Any:
        """Asks the subscribers, and those that come later. None means an error or a malformed answer."""
        question = Question(method, {"threadId": self.id, **params})
        self._questions[question] = flag
        self._update_activity()
        try:
            for peer in self.subscribers:
                peer.ask(question)
            return await question.answer
        finally:
            del self._questions[question]
            self.notify("serverRequest/resolved", {"requestId": question.id})
            self._update_activity()

    def subscribe(self, peer: Peer) -> None:
        if peer.closed:
            return
        self.subscribers.add(peer)
        peer.get(_Subscriptions).threads.add(self)
        for question in self._questions:
            peer.ask(question)

    def unsubscribe(self, peer: Peer) -> None:
        self.subscribers.discard(peer)
        peer.get(_Subscriptions).threads.discard(self)

    def _update_activity(self) -> None:
        if self.active_turn_id:
            self._set_status({"type": "active", "activeFlags": sorted({f for f in self._questions.values() if f})})

    def _set_status(self, status: ThreadStatus) -> None:
        if status != self.status:
            self.status = status
            self.app.broadcast("thread/status/changed", {"threadId": self.id, "status": status})

    async def aclose(self) -> None:
        await super().aclose()
        for peer in tuple(self.subscribers):
            self.unsubscribe(peer)
        if self.rollout:
            self.rollout.close()


class _Subscriptions:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.threads: set[LiveThread] = set()

    async def aclose(self) -> None:
        for thread in tuple(self.threads):
            thread.unsubscribe(self._peer)
