"""Methods that need a service or a platform that appserver lacks. Each refuses, or says truthfully that it is off."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from appserver.config.store import ConfigStore
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.providers import definitions
from appserver.rpc.methods import Context, method
from appserver.runtime.files import locked, write_atomically
from appserver.scopes.keys import Scope, exclusive, shared_read
from appserver.workspace.shells import find_shell

_Answer = Callable[[Context, Any], Any]
_NO_VERIFICATION = "User verification is not available in this build or account."


class _Row(NamedTuple):
    summary: str
    # The names of the params and response types, or the stem that both share.
    types: str
    answer: _Answer
    scope: Scope | None = None
    stable: bool = False


def _refusal(*arguments: Any) -> _Answer:
    def refuse(ctx: Context, params: Any) -> None:
        raise RpcError(*arguments)

    return refuse


def _always(**result: Any) -> _Answer:
    return lambda ctx, params: result


def _remote_control_is_off(ctx: Context, params: Any) -> Any:
    path = Path(ctx.app.home, "installation_id")
    if not path.exists():
        with locked(f"{ctx.app.home}/appserver/installation_id.lock"):
            if not path.exists():
                write_atomically(str(path), str(uuid.uuid4()).encode())
    names = {"serverName": os.uname().nodename, "installationId": path.read_text().strip()}
    return {"status": "disabled", **names, "environmentId": None}


def _no_gateway(ctx: Context, params: Any) -> Any:
    config = ctx.app.get(ConfigStore).load()
    name = (params or {}).get("modelProvider") or config.get("model_provider", default=definitions.DEFAULT_PROVIDER)
    if (table := definitions.find(ctx.app, config, name)) is None:
        details = {"type": "modelProviderNotConfigured", "modelProvider": name}
        raise RpcError(f"model provider `{name}` is not configured", data=details)
    unused = {"required": False, "supportsDeviceAuth": False, "status": None, "error": None}
    return {"providerId": name, "providerName": table.get("name", name), **unused}


def _environment_info(ctx: Context, params: Any) -> Any:
    if (status := _environment_status(ctx, params))["status"] != "ready":
        raise RpcError(status["error"])
    shell = find_shell() or "/bin/sh"
    return {"shell": {"name": os.path.basename(shell), "path": shell}, "cwd": Path.cwd().as_uri()}


def _refuse_events(ctx: Context, params: Any) -> None:
    if params["server"] == "codex_apps":
        raise RpcError("MCP event subscriptions are not supported")
    raise RpcError("MCP event subscriptions are only supported for hosted apps")


def _environment_status(ctx: Context, params: Any) -> Any:
    if params["environmentId"] == "local":
        return {"status": "ready"}
    return {"status": "unknown", "error": f"unknown environment id `{params['environmentId']}`"}


def _fail_windows_setup(ctx: Context, params: Any) -> Any:
    error = f"{params['mode']} Windows sandbox setup is only supported on Windows"
    ctx.peer.notify("windowsSandbox/setupCompleted", {"mode": params["mode"], "success": False, "error": error})
    return {"started": True}


_unverified = _refusal(_NO_VERIFICATION, INTERNAL_ERROR, {"type": "unavailable", "reason": "providerUnavailable"})
_no_remote_control = _refusal("remote control is not available in appserver")
_no_pairing = _refusal("remote control pairing requires remote control to be enabled")
_no_cloud = "{} sign-in is not available in appserver: add a provider under model_providers instead".format

_TABLE = {
    "userVerification/status": _Row(
        "Says that no biometric provider is available.",
        "UserVerificationStatus",
        _always(credentialId=None, unavailableReason="providerUnavailable", unavailableMessage=_NO_VERIFICATION),
    ),
    "userVerification/enroll": _Row("Refuses: no biometric provider.", "UserVerificationEnroll", _unverified),
    "userVerification/delete": _Row("Refuses: no biometric provider.", "UserVerificationDelete", _unverified),
    "userVerification/verify": _Row("Refuses: no biometric provider.", "UserVerificationVerify", _unverified),
    "userVerification/cancel": _Row("Has nothing to cancel.", "UserVerificationCancel", _always()),
    "account/gatewayOAuth/read": _Row(
        "Says that the provider uses no gateway.",
        "GatewayOAuthReadParams|None GatewayOAuthReadResponse",
        _no_gateway,
        stable=True,
    ),
    "account/gatewayOAuth/login": _Row(
        "Refuses: no gateway OAuth.",
        "GatewayOAuthLoginParams|None GatewayOAuthLoginResponse",
        _refusal("The selected provider does not use gateway OAuth"),
        stable=True,
    ),
    "account/gatewayOAuth/cancel": _Row(
        "Has nothing to cancel.", "None GatewayOAuthCancelResponse", _always(), stable=True
    ),
    "remoteControl/enable": _Row(
        "Refuses: no remote control service.",
        "RemoteControlEnableParams|None RemoteControlEnableResponse",
        _no_remote_control,
        exclusive("remote-control"),
    ),
    "remoteControl/disable": _Row(
        "Says that remote control is disabled.",
        "RemoteControlDisableParams|None RemoteControlDisableResponse",
        _remote_control_is_off,
        exclusive("remote-control"),
    ),
    "remoteControl/status/read": _Row(
        "Says that remote control is disabled.",
        "None RemoteControlStatusReadResponse",
        _remote_control_is_off,
        shared_read("remote-control"),
    ),
    "remoteControl/pairing/start": _Row(
        "Refuses: remote control is disabled.",
        "RemoteControlPairingStart",
        _no_pairing,
        exclusive("remote-control-pairing"),
    ),
    "remoteControl/pairing/status": _Row(
        "Refuses: remote control is disabled.",
        "RemoteControlPairingStatus",
        _no_pairing,
        shared_read("remote-control-pairing"),
    ),
    "remoteControl/client/list": _Row(
        "Refuses: no remote control service.",
        "RemoteControlClientsList",
        _no_remote_control,
        shared_read("remote-control-clients"),
    ),
    "remoteControl/client/revoke": _Row(
        "Refuses: no remote control service.",
        "RemoteControlClientsRevoke",
        _no_remote_control,
        exclusive("remote-control-clients"),
    ),
    "environment/add": _Row(
        "Refuses: commands run on this machine only.",
        "EnvironmentAdd",
        _refusal("remote environments are not available in appserver: commands run in `local` only"),
        exclusive("environment"),
    ),
    "environment/info": _Row(
        "Describes `local`, and refuses any other.", "EnvironmentInfo", _environment_info, shared_read("environment")
    ),
    "environment/status": _Row(
        "Says that `local` is ready, and any other unknown.",
        "EnvironmentStatus",
        _environment_status,
        shared_read("environment"),
    ),
    "mcpServer/event/stream/start": _Row(
        "Refuses: the events of apps are not relayed.",
        "McpServerEventStreamStart",
        _refuse_events,
    ),
    "mcpServer/event/stream/stop": _Row("Has nothing to stop.", "McpServerEventStreamStop", _always()),
    "windowsSandbox/setupStart": _Row(
        "Reports failure as `windowsSandbox/setupCompleted`.",
        "WindowsSandboxSetupStart",
        _fail_windows_setup,
        exclusive("windows-sandbox-setup"),
        stable=True,
    ),
    "windowsSandbox/readiness": _Row(
        "Says that it is not configured.",
        "None WindowsSandboxReadinessResponse",
        _always(status="notConfigured"),
        exclusive("config"),
        stable=True,
    ),
    "account/bedrock/discover": _Row(
        "Offers no AWS credentials.", "BedrockDiscover", _always(profiles=[], environmentCredentials=[])
    ),
    "account/bedrock/setup": _Row("Refuses: no AWS sign-in.", "BedrockSetup", _refusal(_no_cloud("Amazon Bedrock"))),
    "account/bedrock/checkGovCloudRequirements": _Row(
        "Says that GovCloud is not in use.",
        "BedrockCheckGovCloudRequirements",
        _always(isGovCloud=False, shouldWarn=False),
    ),
    "account/gcp/setup": _Row("Refuses: no Google Cloud sign-in.", "GcpSetup", _refusal(_no_cloud("Google Cloud"))),
    "accountSession/list": _Row(
        "Lists no sessions.",
        "AccountSessionsListParams AccountSessionsResponse",
        _always(activeSessionId=None, sessions=[]),
    ),
    "accountSession/switch": _Row(
        "Refuses: one sign-in at a time.",
        "AccountSessionsSwitch",
        _refusal("Workspace switching requires a managed ChatGPT login, which appserver does not offer"),
    ),
    "account/securitySetup/read": _Row(
        "Has no notice to show.", "None GetAccountSecuritySetupResponse", _always(notice=None), stable=True
    ),
}


def _declare(name: str, row: _Row) -> None:
    def handler(ctx: Context, params: Any) -> Any:
        return row.answer(ctx, params)

    params, response = row.types.split() if " " in row.types else (f"{row.types}Params", f"{row.types}Response")
    handler.__doc__, handler.__annotations__ = row.summary, {"params": params, "return": response}
    method(name, scope=row.scope, experimental=not row.stable, duty="refuse")(handler)


for _name, _row in _TABLE.items():
    _declare(_name, _row)
