"""Keys that prove a request comes from this device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.account.device_keys import DeviceKeys
from appserver.account.tpm import Tpm
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import exclusive
from appserver.workspace.process import Processes

if TYPE_CHECKING:
    from appserver.protocol.device_keys import (
        DeviceKeyCreateParams,
        DeviceKeyCreateResponse,
        DeviceKeyPublicParams,
        DeviceKeyPublicResponse,
        DeviceKeySignParams,
        DeviceKeySignResponse,
    )

_SCOPE = exclusive("device-key")


def _keys(ctx: Context) -> DeviceKeys:
    return DeviceKeys(ctx.app.home, Tpm(ctx.app.get(Processes).run))


@method("device/key/create", scope=_SCOPE)
async def create(ctx: Context, params: DeviceKeyCreateParams) -> DeviceKeyCreateResponse:
    """Make a P-256 key inside the TPM, bound to one user and one client."""
    return await _keys(ctx).create(params)


@method("device/key/public", scope=_SCOPE)
def read_public(ctx: Context, params: DeviceKeyPublicParams) -> DeviceKeyPublicResponse:
    """Read a device key's public half, and how the private half is protected."""
    return _keys(ctx).public(params["keyId"])


@method("device/key/sign", scope=_SCOPE)
async def sign(ctx: Context, params: DeviceKeySignParams) -> DeviceKeySignResponse:
    """Sign an enrolment or connection challenge."""
    return await _keys(ctx).sign(params["keyId"], params["payload"])
