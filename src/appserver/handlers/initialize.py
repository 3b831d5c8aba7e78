"""The handshake, and the method that exists to test its gating."""

from __future__ import annotations

import asyncio
import sys
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.rpc import catalog
from appserver.rpc.methods import Context, method
from appserver.runtime.app import user_agent

if TYPE_CHECKING:
    from appserver.protocol.diagnostics import MockExperimentalMethodParams, MockExperimentalMethodResponse
    from appserver.protocol.initialize import InitializeParams, InitializeResponse


@method("initialize")
def initialize(ctx: Context, params: InitializeParams) -> InitializeResponse:
    """Open the connection. It comes first, and once."""
    peer, capabilities = ctx.peer, params["capabilities"]
    if peer.handshake:
        raise RpcError("Already initialized")
    peer.handshake = params
    peer.experimental = bool(capabilities and capabilities["experimentalApi"])
    peer.muted = frozenset((capabilities and capabilities.get("optOutNotificationMethods")) or ())
    if not peer.experimental:
        peer.muted |= frozenset(catalog.entry(catalog.EXPERIMENTAL_NOTIFICATIONS))
    ctx.app.peers.add(peer)
    # The response does not wait for the configuration to load.
    ctx.after(lambda: asyncio.get_running_loop().call_soon(_warn_of_configuration, ctx))
    return {
        "userAgent": user_agent(peer.name),
        "codexHome": ctx.app.home,
        "platformFamily": "unix",
        "platformOs": "macos" if sys.platform == "darwin" else sys.platform,
    }


def _warn_of_configuration(ctx: Context) -> None:
    from appserver.config.warnings import warn_of_configuration

    warn_of_configuration(ctx.app, [ctx.peer], ".")


@method("mock/experimentalMethod", experimental=True)
def mock(ctx: Context, params: MockExperimentalMethodParams) -> MockExperimentalMethodResponse:
    """Echo a value, for clients that test how experimental methods are gated."""
    return {"echoed": params.get("value")}
