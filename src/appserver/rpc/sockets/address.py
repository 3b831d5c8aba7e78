"""Where a server listens, as `--listen` spells it."""

from __future__ import annotations

import ipaddress
import os
from typing import NamedTuple
from urllib.parse import urlsplit


class TcpAddress(NamedTuple):
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.host).is_loopback

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def unix_path(url: str, home: str) -> str:
    return os.path.abspath(url.removeprefix("unix://") or f"{home}/app-server-control/app-server-control.sock")


def parse_address(url: str, home: str) -> TcpAddress | str:
    """A string is the path of a unix socket."""
    if url.startswith("unix://"):
        return unix_path(url, home)
    if not url.startswith("ws://"):
        raise ValueError(f"unsupported --listen URL `{url}`; expected `stdio://`, `unix://[PATH]` or `ws://IP:PORT`")
    try:
        parts = urlsplit(url)
        if parts.port is not None and parts.path in ("", "/") and "@" not in parts.netloc:
            return TcpAddress(str(ipaddress.ip_address(parts.hostname or "")), parts.port)
    except ValueError:
        pass
    raise ValueError(f"invalid websocket --listen URL `{url}`; expected `ws://IP:PORT`")
