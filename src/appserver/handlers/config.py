"""Reading and writing the configuration."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.config.store import ConfigStore
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import shared_read

if TYPE_CHECKING:
    from appserver.protocol.config import ConfigReadParams, ConfigReadResponse


@method("config/read", scope=shared_read("config"))
def read(ctx: Context, params: ConfigReadParams) -> ConfigReadResponse:
    """Read the configuration that is in effect."""
    values: Any = ctx.app.get(ConfigStore).load(params.get("cwd")).values
    return {"config": values, "origins": {}, "layers": None}
