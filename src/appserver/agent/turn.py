"""A running turn: what tools and capabilities work with."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from appserver.agent import roster
from appserver.providers.provider import Provider
from appserver.runtime.clock import new_id, now_ms
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.protocol.items import ThreadItem
    from appserver.protocol.threads import ThreadActiveFlag
    from appserver.protocol.turns import TokenUsageBreakdown, Turn, TurnError, TurnStatus
    from appserver.protocol.user_input import UserInput
    from appserver.providers.conversation import Item
    from appserver.threads.live import LiveThread

AnItem = TypeVar("AnItem", bound="ThreadItem")
TurnKind = Literal["regular", "review", "compact", "shell"]


class UserMessage(NamedTuple):
    inputs: list[UserInput]
    client_id: str | None = None


class TurnAborted(Exception):
    """The user chose to stop, so the turn ends as interrupted."""


class TurnRun:
    def __init__(self, thread: LiveThread, kind: TurnKind = "regular") -> None:
        self.thread, self.app, self.kind = thread, thread.app, kind
        self.id = self.root_id = new_id()
        self.settings = thread.settings
        self.config = thread.config()
        self.provider = Provider(self.app, self.config, self.settings.provider)
        self.capabilities = roster.capabilities(thread, self.config)
        self.output_schema: Any = None
        # What the user has sent and the model has not yet seen.
        self.inbox: deque[UserMessage] = deque()
        self.status: TurnStatus = "inProgress"
        self.error: TurnError | None = None
        self.started_ms = now_ms()
        self.last_message: ThreadItem | None = None

    def view(self) -> Turn:
        ended = None if self.status == "inProgress" else now_ms()
        summary = [self.last_message] if self.last_message and self.status == "completed" else []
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

    def stream(self, method: str, item_id: str, texts: list[str], **extra: Any) -> None:
        self.thread.commit(records.Deltas(self.id, item_id, method, texts, extra))

    def add_context(self, item: Item) -> None:
        self.thread.commit(records.ContextAdded(self.id, item))

    def count_usage(self, last: TokenUsageBreakdown) -> None:
        before: Any = self.thread.history.usage["total"] if self.thread.history.usage else {}
        total: Any = {name: before.get(name, 0) + count for name, count in last.items()}
        window = self.provider.context_window(self.settings.model)
        self.thread.commit(records.UsageCounted(self.id, {"total": total, "last": last, "modelContextWindow": window}))

    def notify(self, method: str, params: Mapping[str, Any]) -> None:
        """Adds `threadId` and `turnId`."""
        self.thread.notify(method, {"turnId": self.id, **params})

    async def ask(self, method: str, params: Mapping[str, Any], flag: ThreadActiveFlag | None = None) -> Any:
        return await self.thread.ask(method, {"turnId": self.id, **params}, flag)

    async def seek_approval(self, method: str, params: Mapping[str, Any]) -> Any:
        """Like `ask`, but hooks and automatic review may answer first. Only a clear yes is a yes."""
        for capability in self.capabilities:
            if (answer := await capability.judge(self, method, params)) is not None:
                return answer
        return await self.ask(method, params, "waitingOnApproval")
