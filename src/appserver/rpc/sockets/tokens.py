"""The bearer tokens that `--ws-auth` asks for."""

from __future__ import annotations

import hashlib
import hmac
import re
from collections.abc import Callable
from typing import NamedTuple

TokenCheck = Callable[[str], bool]

_MIN_SECRET_BYTES = 32
_DEFAULT_SKEW_SECONDS = 30


class AuthOptions(NamedTuple):
    mode: str | None = None
    token_file: str | None = None
    token_sha256: str | None = None
    secret_file: str | None = None
    issuer: str | None = None
    audience: str | None = None
    skew_seconds: int | None = None


def token_check(options: AuthOptions) -> TokenCheck | None:
    """Raises ValueError for options that do not go together."""
    mode, token_file, token_sha256, *signed = options
    if mode != "capability-token" and (token_file is not None or token_sha256 is not None):
        raise ValueError("`--ws-token-file` and `--ws-token-sha256` require `--ws-auth capability-token`")
    if mode != "signed-bearer-token" and any(value is not None for value in signed):
        raise ValueError(
            "`--ws-shared-secret-file`, `--ws-issuer`, `--ws-audience`, and `--ws-max-clock-skew-seconds` "
            "require `--ws-auth signed-bearer-token`"
        )
    if mode is None:
        return None
    return _capability_check(token_file, token_sha256) if mode == "capability-token" else _signature_check(options)


def _capability_check(file: str | None, sha256: str | None) -> TokenCheck:
    if file is not None and sha256 is not None:
        raise ValueError("`--ws-token-file` and `--ws-token-sha256` are mutually exclusive")
    if file is not None:
        expected = hashlib.sha256(_read_secret(file)).digest()
    elif sha256 is None:
        raise ValueError(
            "`--ws-token-file` or `--ws-token-sha256` is required when `--ws-auth capability-token` is set"
        )
    elif re.fullmatch("[0-9a-fA-F]{64}", sha256.strip()):
        expected = bytes.fromhex(sha256)
    else:
        raise ValueError("--ws-token-sha256 must be a 64-character hex SHA-256 digest")
    return lambda token: hmac.compare_digest(hashlib.sha256(token.encode(errors="surrogateescape")).digest(), expected)


def _signature_check(options: AuthOptions) -> TokenCheck:
    import jwt

    if options.secret_file is None:
        raise ValueError("`--ws-shared-secret-file` is required when `--ws-auth signed-bearer-token` is set")
    secret = _read_secret(options.secret_file)
    if len(secret) < _MIN_SECRET_BYTES:
        raise ValueError(
            f"signed websocket bearer secret {options.secret_file} must be at least {_MIN_SECRET_BYTES} bytes"
        )

    key = jwt.Key.from_secret(secret, "HS256")

    def check(token: str) -> bool:
        try:
            jwt.decode(
                token,
                key,
                algorithms=["HS256"],
                issuer=options.issuer or None,
                audience=options.audience or None,
                leeway=_DEFAULT_SKEW_SECONDS if options.skew_seconds is None else options.skew_seconds,
                options={"require": ["exp"], "verify_aud": bool(options.audience), "verify_iat": False},
            )
        except (jwt.InvalidTokenError, UnicodeError):
            return False
        return True

    return check


def _read_secret(path: str) -> bytes:
    with open(path, "rb") as file:
        secret = file.read().removeprefix(b"\xef\xbb\xbf").strip()
    if not secret:
        raise ValueError(f"websocket auth secret {path} must not be empty")
    return secret
