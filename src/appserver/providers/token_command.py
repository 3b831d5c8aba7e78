"""Bearer tokens that a provider's `auth.command` prints."""

from __future__ import annotations

import asyncio
import os
import time
from typing import TYPE_CHECKING, Any

import orjson

from appserver.providers.conversation import ModelError
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.runtime.app import App

MAX_TOKEN_BYTES = 64 << 10


class CommandTokens:
    def __init__(self, app: App) -> None:
        self._app = app
        self._tokens: dict[bytes, tuple[str, float]] = {}
        self._running = asyncio.Lock()

    async def token(self, auth: dict[str, Any], rejected: str | None) -> str:
        key, lifetime = orjson.dumps(auth), auth.get("refresh_interval_ms", 300_000) / 1000
        async with self._running:
            token, made = self._tokens.get(key, ("", 0.0))
            # With an interval of 0, a token lasts until it is refused.
            if token in ("", rejected) or 0 < lifetime < time.monotonic() - made:
                self._tokens[key] = (token := await self._run(auth)), time.monotonic()
        return token

    async def _run(self, auth: dict[str, Any]) -> str:
        command, seconds = auth.get("command", ""), auth.get("timeout_ms", 5000) / 1000
        try:
            finished = await self._app.get(Processes).run(
                [os.path.expanduser(command), *auth.get("args", ())],
                cwd=auth.get("cwd", self._app.home),
                timeout=seconds,
                limit=MAX_TOKEN_BYTES,
            )
        except TimeoutError:
            problem = f"timed out after {seconds:g} s"
        except (OSError, ValueError) as error:
            problem = f"failed to start: {error}"
        else:
            if finished.code == 0 and (token := finished.stdout.decode(errors="replace").strip()):
                return token
            problem = f"gave no token (exit code {finished.code}): {finished.stderr.decode(errors='replace')[:500]}"
        raise ModelError(f"provider auth command `{command}` {problem}".strip(), "unauthorized")
