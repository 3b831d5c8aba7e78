"""Decides what becomes of an HTTP request: a health check, a refusal, or a WebSocket."""

from __future__ import annotations

import asyncio
import socket
from http import HTTPStatus
from typing import TYPE_CHECKING

from appserver.rpc.sockets.peers import Standing, standing

if TYPE_CHECKING:
    from websockets.http11 import Request

    from appserver.rpc.sockets.tokens import TokenCheck


async def turn_away(request: Request, connected: socket.socket, check: TokenCheck | None) -> tuple[int, str] | None:
    """The plain response that ends this request, or None to let it in. Closes `connected`."""
    with connected:
        # Browsers always send it, and any page may open a WebSocket to loopback.
        if "Origin" in request.headers:
            return HTTPStatus.FORBIDDEN, "requests with an Origin header are refused\n"
        if request.path.partition("?")[0] in ("/readyz", "/healthz"):
            return HTTPStatus.OK, ""
        if check:
            scheme, _, token = next(iter(request.headers.get_all("Authorization")), "").partition(" ")
            if scheme.lower() != "bearer" or not token.strip():
                return HTTPStatus.UNAUTHORIZED, "missing websocket bearer token\n"
            if not check(token.strip()):
                return HTTPStatus.UNAUTHORIZED, "invalid websocket bearer token\n"
        peer = await asyncio.to_thread(standing, connected)
    # A sandboxed command may well be able to read the token's file.
    if peer is Standing.SANDBOXED:
        return HTTPStatus.FORBIDDEN, "sandboxed processes may not connect\n"
    if peer is Standing.STRANGER and not check:
        return HTTPStatus.UNAUTHORIZED, "only the server's own user may connect; for others, start it with --ws-auth\n"
    return None
