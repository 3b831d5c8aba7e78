"""Import from Claude Code."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.extensions.importing import history, importer
from appserver.rpc.methods import Context, method
from appserver.runtime.clock import new_id
from appserver.scopes.keys import exclusive, shared_read

if TYPE_CHECKING:
    from appserver.protocol.agent_import import (
        ExternalAgentConfigDetectParams,
        ExternalAgentConfigDetectResponse,
        ExternalAgentConfigImportHistoriesReadResponse,
        ExternalAgentConfigImportHistoryRecordParams,
        ExternalAgentConfigImportHistoryRecordResponse,
        ExternalAgentConfigImportParams,
        ExternalAgentConfigImportResponse,
    )


@method("externalAgentConfig/detect", scope=exclusive("config"))
async def detect(ctx: Context, params: ExternalAgentConfigDetectParams) -> ExternalAgentConfigDetectResponse:
    """List what can be imported from Claude Code, in the home and in repositories."""
    return {"items": await asyncio.to_thread(importer.detect, ctx.app, params), "connectors": []}


@method("externalAgentConfig/import", scope=exclusive("config"))
async def start(ctx: Context, params: ExternalAgentConfigImportParams) -> ExternalAgentConfigImportResponse:
    """Import the chosen items, overwriting nothing. Notifications say how each went."""
    work = importer.Import(ctx.app, params)
    await work.begin()
    ctx.after(lambda: ctx.app.spawn(work.finish()))
    return {"importId": work.id}


@method("externalAgentConfig/import/recordHistory", scope=exclusive("config"))
async def record(
    ctx: Context, params: ExternalAgentConfigImportHistoryRecordParams
) -> ExternalAgentConfigImportHistoryRecordResponse:
    """Record an import that the client did itself."""
    await history.record(ctx.app, import_id := new_id(), params["providerId"], params["itemTypeResults"])
    return {"importId": import_id}


@method("externalAgentConfig/import/readHistories", scope=shared_read("config"))
def read_histories(ctx: Context, params: None) -> ExternalAgentConfigImportHistoriesReadResponse:
    """List the finished imports, the latest first."""
    return {"data": history.histories(ctx.app), "connectors": []}
