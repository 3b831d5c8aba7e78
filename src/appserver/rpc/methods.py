"""How a method is declared, and what its handler is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.runtime.peer import Peer
    from appserver.scopes.keys import Scope
    from appserver.scopes.scheduler import Ticket

Handler = TypeVar("Handler", bound=Callable[..., Any])
Duty = Literal["work", "backend", "refuse"]


class Method(NamedTuple):
    name: str
    handler: Callable[..., Any]
    scope: Scope | None
    experimental: bool
    duty: Duty
    listed: bool


DECLARED: dict[str, Method] = {}


def method(
    name: str, *, scope: Scope | None = None, experimental: bool = False, duty: Duty = "work", listed: bool = True
) -> Callable[[Handler], Handler]:
    """Declares a method. Its params and response types are the handler's annotations.

    A plain `def` runs inline, must be quick, and has its response queued ahead of what it notifies. An `async def`
    gets a task, and notifies through `Context.after`. A method that is not `listed` stays out of the JSON Schema.
    """

    def declare(handler: Handler) -> Handler:
        DECLARED[name] = Method(name, handler, scope, experimental, duty, listed)
        return handler

    return declare


class Context:
    __slots__ = ("app", "follow_ups", "peer", "request_id", "ticket")

    def __init__(self, peer: Peer, ticket: Ticket | None, request_id: int | str) -> None:
        self.app, self.peer, self.ticket, self.request_id = peer.app, peer, ticket, request_id
        self.follow_ups: list[Callable[[], object]] = []

    def after(self, follow_up: Callable[[], object]) -> None:
        """Runs `follow_up` right behind a successful response, before the scope is let go."""
        self.follow_ups.append(follow_up)

    def release(self) -> None:
        """Lets go of the scope early, so that later requests can reach work that goes on."""
        if self.ticket:
            self.ticket.release()


def require_experimental(peer: Peer, reason: str) -> None:
    if not peer.experimental:
        raise RpcError(f"{reason} requires experimentalApi capability")
