"""What a device key may sign, and the exact bytes of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import orjson

from appserver.protocol.errors import RpcError

_DOMAIN = "codex-device-key-sign-payload/v1"
_MAX_LIFETIME_SECONDS = 15 * 60
_SCOPE = "remote_control_controller_websocket"
_PORT = r"(:\d{1,5})?/?"
_ORIGIN = rf"https://([a-z0-9-]+\.)*chatgpt(-staging)?\.com{_PORT}|https?://(localhost|127(\.\d+){{3}}|\[::1\]){_PORT}"
# The last character of 32 bytes in base64 carries four bits.
BYTES_32 = r"[A-Za-z0-9_-]{42}[AEIMQUYcgkosw048]"


def require(condition: object, problem: str) -> None:
    if not condition:
        raise RpcError(f"invalid device key payload: {problem}")


def binding(fields: Mapping[str, Any]) -> dict[str, str]:
    """Whom a key signs for."""
    for name in ("accountUserId", "clientId"):
        require(fields[name], f"{name} must not be empty")
    return {"accountUserId": fields["accountUserId"], "clientId": fields["clientId"]}


def signed_bytes(payload: Mapping[str, Any], now: float) -> bytes:
    if payload["type"] == "remoteControlClientConnection":
        require(payload["scopes"] == [_SCOPE], f"scopes must contain exactly {_SCOPE}")
        subject, digest, expiry, ending = "sessionId", "tokenSha256Base64url", payload["tokenExpiresAt"], ""
        proof = "remote-control token"
    else:
        subject, digest, expiry = "challengeId", "deviceIdentitySha256Base64url", payload["challengeExpiresAt"]
        proof, ending = "enrollment challenge", "/enroll"
    paths = [f"{prefix}/remote/control/client{ending}" for prefix in ("/api/codex", "/wham")]
    nonce = re.fullmatch("[A-Za-z0-9_-]{43,1024}", payload["nonce"])
    require(nonce, "nonce must be at least 32 random bytes encoded as unpadded base64url")
    require(payload[subject], f"{subject} must not be empty")
    origin = re.fullmatch(_ORIGIN, payload["targetOrigin"], re.ASCII)
    require(origin, "targetOrigin must be an allowed remote-control backend origin")
    require(payload["targetPath"] in paths, "targetPath must match the signed payload type's remote-control endpoint")
    require(re.fullmatch(BYTES_32, payload[digest]), f"{digest} must be a SHA-256 digest encoded as unpadded base64url")
    require(expiry > now, f"{proof} is expired")
    require(expiry <= now + _MAX_LIFETIME_SECONDS, f"{proof} expires too far in the future")
    return orjson.dumps({"domain": _DOMAIN, "payload": payload}, option=orjson.OPT_SORT_KEYS)
