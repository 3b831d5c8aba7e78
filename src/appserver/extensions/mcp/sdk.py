"""Loads the modules that use the MCP SDK, whose import would stall the event loop for a second."""

from __future__ import annotations

import asyncio
import importlib
import logging
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.runtime.app import App


class _Loading:
    def __init__(self, app: App) -> None:
        # The SDK logs a traceback for each failure that it also raises, and we report those ourselves.
        logging.getLogger("mcp").addHandler(logging.NullHandler())
        self.task = app.spawn(asyncio.to_thread(importlib.import_module, "appserver.extensions.mcp.connection"))


async def load_sdk(app: App) -> None:
    """After this, `connection`, `http`, `oauth`, `login` and `stdio` are cheap to import."""
    await asyncio.shield(app.get(_Loading).task)
