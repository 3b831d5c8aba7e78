"""How a feature takes part in turns. The loop knows no feature by name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from appserver.agent.tool import Tool, ToolCall, ToolOutput
    from appserver.agent.turn import TurnRun
    from appserver.protocol.errors import TurnFailure
    from appserver.protocol.user_input import UserInput
    from appserver.providers.conversation import Completed
    from appserver.threads.live import LiveThread


class Section(NamedTuple):
    """Standing context. It is sent once inside `<tag>`, and again only when it changes, so the prefix stays cached."""

    tag: str
    role: Literal["developer", "user"]
    text: str


class Capability:
    """A part of a thread (see `Owner`), listed in the roster. Override what you need."""

    def __init__(self, thread: LiveThread) -> None:
        self.thread = thread

    def on_open(self, source: str) -> None:
        """A client has started or joined the thread. Only for those that the roster marks as eager."""

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        return ()

    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        """Asked before each model request. Keep the order stable."""
        return ()

    def screens_input(self, turn: TurnRun) -> bool:
        """Whether `before_input` may refuse a message for what it says, so the rollout must wait for it."""
        return False

    async def before_input(self, turn: TurnRun, inputs: list[UserInput]) -> bool:
        """False keeps this message from the model and from history."""
        return True

    async def after_input(self, turn: TurnRun, inputs: list[UserInput]) -> None:
        """The place to add context that belongs with this message."""

    async def before_request(self, turn: TurnRun) -> None:
        pass

    async def before_attempt(self, turn: TurnRun, attempt: int) -> None:
        """The request is about to be sent. `attempt` counts its retries."""

    async def after_attempt(self, turn: TurnRun, completed: Completed | None, error: Exception | None) -> None:
        pass

    async def recover(self, turn: TurnRun, failure: TurnFailure) -> bool:
        """True when a failed model request is worth making again."""
        return False

    async def before_tool(self, turn: TurnRun, call: ToolCall) -> ToolCall:
        """May rewrite the call, or refuse it with a ToolError."""
        return call

    async def after_tool(self, turn: TurnRun, call: ToolCall, output: ToolOutput) -> ToolOutput:
        return output

    async def judge(self, turn: TurnRun, method: str, params: Mapping[str, Any]) -> Any:
        """Answers a request for approval in the user's place, in the shape of their answer. None passes it on."""

    async def before_compaction(self, turn: TurnRun, automatic: bool) -> None:
        pass

    async def after_compaction(self, turn: TurnRun, automatic: bool) -> None:
        pass

    async def before_stop(self, turn: TurnRun) -> bool:
        """True makes the turn go on, with whatever context this added."""
        return False

    async def before_end(self, turn: TurnRun) -> None:
        """The turn is ending, however it went; `turn.status` says how. Be quick."""

    def after_turn(self, turn: TurnRun) -> None:
        """`turn/completed` is out and the thread is idle, so this may start another turn."""
