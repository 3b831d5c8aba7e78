"""A running turn: what tools and capabilities work with."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from appserver.agent import roster
from appserver.agent.context import StandingContext
from appserver.agent.showing import SHOWN
from appserver.agent.transcript import Transcript
from appserver.providers.provider import Provider
from appserver.runtime.clock import new_id, now_ms
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.agent.capability import Capability
    from appserver.protocol.items import AgentMessageThreadItem, ThreadItem
    from appserver.protocol.threads import ThreadActiveFlag
    from appserver.protocol.turns import (
        AdditionalContextEntry,
        TokenUsageBreakdown,
        Turn,
        TurnError,
        TurnStatus,
        TurnToolOutput,
    )
    from appserver.protocol.user_input import UserInput
    from appserver.providers.conversation import Item
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

AnItem = TypeVar("AnItem", bound="ThreadItem")
TurnKind = Literal["regular", "review", "compact", "shell"]


class UserMessage(NamedTuple):
    inputs: list[UserInput]
    client_id: str | None = None
    # Replaces the client's fragments of context when this message is taken. None keeps them.
    context: Mapping[str, AdditionalContextEntry] | None = None
    # Given in place of `inputs`, with a tool's authority and none of the user's.
    tool_output: TurnToolOutput | None = None
    # Of its item, once the message has been saved ahead of that, or queued.
    item_id: str | None = None
    # A hook has yet to pass it. It is kept outside the rollout, and waits in the queue if its turn ends first.
    is_unscreened: bool = False

    def item(self) -> ThreadItem:
        item_id = self.item_id or new_id()
        if given := self.tool_output:
            name, namespace, output = given["name"], given["namespace"], given["output"]
            return {"type": "functionCallOutput", "id": item_id, "name": name, "namespace": namespace, "output": output}
        return {"type": "userMessage", "id": item_id, "clientId": self.client_id, "content": self.inputs}


class TurnAborted(Exception):
    """The user chose to stop, so the turn ends as interrupted."""


class TurnRun:
    def __init__(self, thread: LiveThread, kind: TurnKind = "regular") -> None:
        self.thread, self.app, self.kind = thread, thread.app, kind
        self.id = self.root_id = new_id()
        self.settings = thread.settings
        self.config = thread.config()
        self.provider = Provider(self.app, self.config, self.settings.provider, self.settings.model)
        self.capabilities = roster.capabilities(thread, self.config, self.settings)
        self.standing, self.transcript = thread.get(StandingContext), thread.get(Transcript)
        # How each type of the model's items is shown. Replace it, since turns share the default.
        self.shown = SHOWN
        # Tells the provider what this turn is for. The client's entries cannot replace ours.
        self.metadata: dict[str, str] = {}
        self.client_metadata: dict[str, str] = {}
        self.output_schema: Any = None
        self.cyber_program: str | None = None
        # What the user has sent and the model has not yet seen.
        self.inbox: deque[UserMessage] = deque()
        self.has_mail = asyncio.Event()
        self.streaming: asyncio.Timeout | None = None
        self.status: TurnStatus = "inProgress"
        self.error: TurnError | None = None
        self.started_ms = now_ms()
        self.last_message: AgentMessageThreadItem | None = None
        # What this turn's requests have cost, cached input aside.
        self.tokens_spent = 0
        self.responses = 0
        self._own_context: list[Item] | None = None

    @property
    def context(self) -> list[Item]:
        return self.thread.history.context if self._own_context is None else self._own_context

    def set_apart(self) -> None:
        """From now on the model sees nothing of the thread, and the thread's context keeps nothing of this turn."""
        self._own_context, self.standing, self.transcript = [], StandingContext(), Transcript()

    def rejoin(self) -> None:
        self._own_context = None

    def deliver(self, message: UserMessage, *, urgent: bool = False) -> None:
        """An urgent message cuts short the response that is streaming. Running tools always finish first."""
        self.inbox.append(message)
        self.has_mail.set()
        if urgent and self.streaming and self.streaming.when() is None:
            self.streaming.reschedule(0)

    @property
    def screens_input(self) -> bool:
        return any(capability.screens_input(self) for capability in self.capabilities)

    def saved(self, message: UserMessage) -> UserMessage:
        """Keeps a message from being lost in a crash while it waits in the inbox, as behind a long command."""
        if not message.inputs or not self.thread.rollout:
            return message
        if self.screens_input:
            from appserver.agent.screening import Screening

            return self.thread.get(Screening).hold(self, message)
        self.thread.save_ahead(self.view(), item := message.item())
        return message._replace(item_id=item["id"])

    def enlist(self, capability: Capability, *, first: bool = False) -> None:
        """Brings in a feature that came into use while this turn ran."""
        if capability not in self.capabilities:
            self.capabilities = [capability, *self.capabilities] if first else [*self.capabilities, capability]

    def enlist_newcomers(self) -> None:
        """Hooks judge a call before automatic review does, so these go first."""
        self.capabilities = [*roster.newcomers(self.thread, self.capabilities), *self.capabilities]

    def retune(self, settings: Settings) -> None:
        """Changes the settings of this turn alone, from its next step on."""
        self.provider = Provider(self.app, self.config, settings.provider, settings.model)
        self.capabilities = roster.capabilities(self.thread, self.config, settings)
        self.settings = settings

    def view(self) -> Turn:
        ended = None if self.status == "inProgress" else now_ms()
        summary: list[ThreadItem] = [self.last_message] if self.last_message and self.status == "completed" else []
        return {
            "id": self.id,
            "rootTurnId": self.root_id,
            "items": summary,
            "itemsView": "summary" if summary else "notLoaded",
            "status": self.status,
            "error": self.error,
            "startedAt": self.started_ms // 1000,
            "completedAt": ended and ended // 1000,
            "durationMs": ended and ended - self.started_ms,
        }

    def accepted(self) -> Turn:
        """The turn as the request that starts it is told."""
        return {**self.view(), "startedAt": None}

    def start_item(self, item: AnItem) -> AnItem:
        """Stamps and shows `item`. Change it as the work goes on, then pass it to `complete_item`, whatever happens."""
        item["startedAtMs"], item["completedAtMs"] = now_ms(), None
        self.thread.commit(records.ItemStarted(self.id, item.copy()))
        return item

    def complete_item(self, item: ThreadItem) -> None:
        item["completedAtMs"] = now_ms()
        if item["type"] == "agentMessage":
            self.last_message = item
        self.thread.commit(records.ItemCompleted(self.id, item))

    def add_item(self, item: ThreadItem) -> None:
        self.complete_item(self.start_item(item))

    def add_message(self, shown: ThreadItem, heard: Item) -> None:
        """The item begins first, so that after a crash its next line tells whether the model has the message."""
        if self._own_context is not None:
            self.add_context(heard)
            self.add_item(shown)
            return
        shown["startedAtMs"] = shown["completedAtMs"] = now_ms()
        begun = shown.copy()
        begun["completedAtMs"] = None
        self.thread.commit_together(
            records.ItemStarted(self.id, begun),
            records.ContextAdded(self.id, heard),
            records.ItemCompleted(self.id, shown),
        )

    def stream(self, method: str, item_id: str, texts: list[str], **extra: Any) -> None:
        self.thread.commit(records.Deltas(self.id, item_id, method, texts, extra))

    def add_context(self, item: Item) -> None:
        if self._own_context is None:
            self.thread.commit(records.ContextAdded(self.id, item))
        else:
            self._own_context.append({key: value for key, value in item.items() if key not in ("id", "status")})

    def replace_context(self, items: list[Item], summary: str) -> None:
        if self._own_context is None:
            self.thread.commit(records.ContextReplaced(items, summary))
        else:
            self._own_context = items

    def count_usage(self, spent: TokenUsageBreakdown, last: TokenUsageBreakdown | None = None) -> None:
        """`last` tells clients how full the thread's context is, where `spent` does not."""
        usage = self.thread.history.usage
        before: Any = usage["total"] if usage else {}
        total: Any = {name: before.get(name, 0) + count for name, count in spent.items()}
        last = usage["last"] if usage and self._own_context is not None else last or spent
        self.tokens_spent += max(0, spent["inputTokens"] - spent["cachedInputTokens"]) + spent["outputTokens"]
        window = self.provider.context_window(self.settings.model)
        self.thread.commit(records.UsageCounted(self.id, {"total": total, "last": last, "modelContextWindow": window}))

    def notify(self, method: str, params: Mapping[str, Any]) -> None:
        """Adds `threadId` and `turnId`."""
        self.thread.notify(method, {"turnId": self.id, **params})

    async def ask(self, method: str, params: Mapping[str, Any], flag: ThreadActiveFlag | None = None) -> Any:
        return await self.thread.ask(method, {"turnId": self.id, **params}, flag)

    async def seek_approval(self, method: str, params: Mapping[str, Any], reviewer: Any = None) -> Any:
        """Like `ask`, but hooks and automatic review may answer first. Only a clear yes is a yes."""
        judges = self.capabilities
        if reviewer:
            judges = roster.capabilities(self.thread, self.config, self.settings._replace(reviewer=reviewer))
        for capability in judges:
            if (answer := await capability.judge(self, method, params)) is not None:
                return answer
        return await self.ask(method, params, "waitingOnApproval")
