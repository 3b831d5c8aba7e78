"""The certificates that a user trusts beside the system's."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ssl import SSLContext


def added_certificates() -> str | None:
    """The path of a PEM file."""
    return os.environ.get("CODEX_CA_CERTIFICATE") or None


def with_added_certificates(context: SSLContext) -> SSLContext:
    if path := added_certificates():
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise OSError(f"cannot load the certificates in {path}: {error.strerror}") from None
    return context
