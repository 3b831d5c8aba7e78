"""A loaded thread: its state, its subscribers, and the questions that wait for them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from appserver.config.store import ConfigStore
from appserver.protocol.errors import TurnFailure
from appserver.runtime.clock import new_id, now_ms
from appserver.runtime.owner import Owner
from appserver.runtime.peer import Peer, Question
from appserver.runtime.wire import notification
from appserver.threads import records
from appserver.threads.announce import announce
from appserver.threads.organization.read_state import ReadStates
from appserver.threads.rollout.encode import AT_REST, acceptance, lines_of
from appserver.threads.unfinished import Unfinished

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.items import ThreadItem
    from appserver.protocol.threads import ThreadActiveFlag, ThreadStatus
    from appserver.protocol.turns import Turn
    from appserver.threads.history import History
    from appserver.threads.registry import Threads
    from appserver.threads.rollout.writer import RolloutWriter
    from appserver.threads.settings import Origin, Settings


Observer = Callable[[int, records.Record], None]


class LiveThread(Owner):
    def __init__(self, threads: Threads, origin: Origin, history: History, rollout: RolloutWriter | None) -> None:
        """A thread without a rollout is ephemeral."""
        super().__init__()
        self._threads = threads
        self.app, self.origin, self.history, self.rollout = threads.app, origin, history, rollout
        self.id = self.cache_key = origin.id
        self.updated_ms = self.recency_ms = origin.created_ms
        # The position in its rollouts at which this process took the thread over.
        self.loaded_at = 0
        self.config_overrides: dict[str, Any] | None = None
        self.raw_events = self.is_daybreak_enrolled = False
        self.has_mcp = True
        self.subscribers: set[Peer] = set()
        # The last number spent. Observers get the first of a record's numbers; see `records.width`.
        self.sequence = 0
        # The number of the last event observed: now, and when this process took the thread over.
        self.last_event = self.loaded_event = 0
        self.observers: list[Observer] = []
        self.unfinished = Unfinished()
        self._unobserved: list[tuple[int, records.Record]] | None = None
        # The end of a turn for which the disk had no room. It is stored ahead of the next record.
        self._unsaved_end: tuple[int, records.TurnEnded] | None = None
        self._holds = 0
        self._is_new = True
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
        first = self._store(record)
        self._show(first, record)

    def commit_together(self, *batch: records.Record) -> None:
        """As `commit`, in one write: a full disk takes all of them or none."""
        first = self._store(*batch)
        for record in batch:
            self._show(first, record)
            first += records.width(record)

    def save_ahead(self, turn: Turn, message: ThreadItem) -> None:
        """If the turn dies before it has taken this message, the thread's next writer adds it."""
        if self.rollout:
            # On a full disk, the turn fails at its next record.
            with contextlib.suppress(OSError):
                self.rollout.append([acceptance(self.id, turn, message)], 0, self.sequence)

    def _store(self, record: records.Record, *more: records.Record) -> int:
        first, last = self.sequence + 1, self.sequence + records.width(record)
        later: list[tuple[int, records.Record]] = []
        for each in more:
            later.append((last + 1, each))
            last += records.width(each)
        if self.rollout:
            is_legacy = self.rollout.ordinal is None
            try:
                if self._unsaved_end:
                    number, ended = self._unsaved_end
                    self.rollout.append(lines_of(ended, self.id, None), number, last)
                    self._unsaved_end = None
                lines = lines_of(record, self.id, self.history.settings, is_legacy=is_legacy)
                for number, each in later:
                    own, *echoes = lines_of(each, self.id, self.history.settings, is_legacy=is_legacy)
                    lines += [own | {"appserver_seq": number}, *echoes]
                if type(record) is records.TurnEnded and not self.unfinished.outlives_turn:
                    lines[0][AT_REST] = True
                self.rollout.append(lines, first, last)
            except OSError as error:
                raise OSError(error.errno, f"cannot save the thread: {error.strerror}", self.rollout.path) from None
            if not self.active_turn_id and type(record) is not records.TurnStarted:
                self.rollout.rest()
        self.sequence = last
        return first

    async def end_turn(self, record: records.TurnEnded) -> None:
        """The turn is on disk before a client hears that it ended. If it cannot be, it ends as failed."""
        first = 0
        try:
            first = self._store(record)
            # What is committed during the sync has later numbers, so observers get it after this.
            self._unobserved = []
            await self.sync()
        except OSError as error:
            record.turn["status"] = "failed"
            record.turn["error"] = record.turn["error"] or TurnFailure(str(error)).view()
        if not first:
            first, self.sequence = self.sequence + 1, self.sequence + records.width(record)
            self._unsaved_end = self._unsaved_end or (first, record)
        later, self._unobserved = self._unobserved or [], None
        if self.rollout and record.turn["status"] != "interrupted":
            self.app.get(ReadStates).turn_ended(
                self.id, record.turn["id"], is_first=self._is_new and not self.loaded_at
            )
            self._is_new = False
        self._show(first, record)
        for each in later:
            self._observe(*each)

    async def sync(self) -> None:
        """Returns once all that was committed is on disk."""
        if self.rollout:
            self.rollout.rest()
            await self.rollout.sync()

    def _show(self, first: int, record: records.Record) -> None:
        self.history.apply(record)
        self.unfinished.take(first, record)
        if type(record) is records.TurnStarted:
            self.active_turn_id = record.turn["id"]
            self.updated_ms = self.recency_ms = now_ms()
            self._update_activity()
        elif type(record) is records.TurnEnded:
            self.active_turn_id, self.updated_ms = None, now_ms()
            self._threads.unload_when_idle(self)
            self._set_status({"type": "systemError"} if record.turn["status"] == "failed" else {"type": "idle"})
        if self.subscribers and (announcement := announce(self.id, record, self.raw_events)):
            for peer in self.subscribers:
                peer.deliver(*announcement)
        self._observe(first, record)

    def _observe(self, first: int, record: records.Record) -> None:
        if self._unobserved is not None:
            self._unobserved.append((first, record))
            return
        if type(record) not in records.UNSEEN:
            self.last_event = first + records.width(record) - 1
        for observe in (*self.observers, *self._threads.observers.get(self.id, ())):
            observe(first, record)

    @property
    def is_idle(self) -> bool:
        return not (self.subscribers or self.active_turn_id or self._holds or self._questions)

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """Keeps the thread loaded, though it has no subscriber and no turn. Enter it in an ExitStack to hold it on."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._threads.unload_when_idle(self)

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
        asked = answer = None
        if flag == "waitingOnApproval":
            self.commit(asked := records.ApprovalAsked(self.active_turn_id, new_id(), method, dict(params), now_ms()))
        self._questions[question] = flag
        self._update_activity()
        try:
            for peer in self.subscribers:
                peer.ask(question)
            answer = await question.answer
            return answer
        finally:
            del self._questions[question]
            if asked:
                # What the user typed into a form is for the MCP server alone.
                kept = answer and {name: value for name, value in answer.items() if name != "content"}
                # The next record fails the turn, if the disk is still full.
                with contextlib.suppress(OSError):
                    self.commit(records.ApprovalAnswered(asked.turn_id, asked.id, kept, now_ms()))
            self._threads.unload_when_idle(self)
            self.notify("serverRequest/resolved", {"requestId": question.id})
            self._update_activity()

    def subscribe(self, peer: Peer) -> None:
        if peer.closed:
            self._threads.unload_when_idle(self)
            return
        self.subscribers.add(peer)
        peer.get(_Subscriptions).threads.add(self)
        for question in self._questions:
            peer.ask(question)

    def unsubscribe(self, peer: Peer) -> None:
        self.subscribers.discard(peer)
        peer.get(_Subscriptions).threads.discard(self)
        self._threads.unload_when_idle(self)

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
