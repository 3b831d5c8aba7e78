"""The tools of a prediction fork that starts no MCP server."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability
from appserver.agent.turn import TurnRun
from appserver.extensions.apps.capability import AppTools
from appserver.extensions.mcp.capability import McpTools

if TYPE_CHECKING:
    from appserver.agent.tool import Tool
    from appserver.threads.live import LiveThread


class BorrowedTools(Capability):
    """They are offered so that the provider's cache still serves the request, and cannot be called."""

    borrowed: Sequence[Tool] = ()

    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        return self.borrowed


async def tools_of(source: LiveThread) -> list[Tool]:
    with source.busy():
        turn = TurnRun(source)
        lenders = (each for each in turn.capabilities if isinstance(each, McpTools | AppTools | BorrowedTools))
        return [tool._replace(run=None) for lender in lenders for tool in await lender.tools(turn)]
