"""Methods that need a missing service answer as the reference does without it."""

import pytest

from appserver.export.declarations import declarations
from appserver.protocol.errors import RpcError
from support.reference import REFERENCE
from support.round_trip import check_round_trip

pytestmark = pytest.mark.differs("runs the reference itself")

LIKE_CODEX = [
    ("userVerification/status", {}),
    ("userVerification/enroll", {}),
    ("userVerification/delete", {}),
    ("userVerification/verify", {"challenge": "YWJj", "title": "t", "description": "d"}),
    ("userVerification/cancel", {"requestId": 5}),
    ("account/gatewayOAuth/read", None),
    ("account/gatewayOAuth/read", {"modelProvider": "missing"}),
    ("account/gatewayOAuth/login", None),
    ("account/gatewayOAuth/cancel", None),
    ("remoteControl/status/read", None),
    ("remoteControl/enable", None),
    ("remoteControl/disable", {"ephemeral": True}),
    ("remoteControl/pairing/start", {}),
    ("remoteControl/pairing/status", {"pairingCode": "x"}),
    ("remoteControl/client/list", {"environmentId": "e"}),
    ("remoteControl/client/revoke", {"environmentId": "e", "clientId": "c"}),
    ("environment/info", {"environmentId": "local"}),
    ("environment/info", {"environmentId": "other"}),
    ("environment/status", {"environmentId": "local"}),
    ("environment/status", {"environmentId": "other"}),
    (
        "mcpServer/event/stream/start",
        {"threadId": "t", "server": "s", "subscriptionId": "i", "name": "n", "arguments": {}},
    ),
    ("mcpServer/event/stream/stop", {"subscriptionId": "i"}),
    ("windowsSandbox/readiness", None),
    ("windowsSandbox/setupStart", {"mode": "elevated"}),
    ("account/bedrock/discover", {}),
    ("account/bedrock/checkGovCloudRequirements", {}),
    ("accountSession/list", {}),
    ("accountSession/switch", {"sessionId": "s", "accountId": "a"}),
    ("account/securitySetup/read", None),
]
# Codex takes these, and fails only when it first needs the service.
REFUSED_AT_ONCE = {
    "environment/add": {"environmentId": "e", "execServerUrl": "ws://127.0.0.1:9"},
    "account/bedrock/setup": {"type": "environment", "region": "us-east-1"},
    "account/gcp/setup": {"projectId": "p"},
}


async def outcome(server, method, params):
    try:
        return await server(method, params)
    except RpcError as error:
        return error.code, error.data


async def test_each_answers_like_the_reference(rig):
    ours, theirs = await rig.start(), await rig.start(command=REFERENCE)
    for method, params in LIKE_CODEX:
        assert await outcome(ours, method, params) == await outcome(theirs, method, params), method
    assert await ours.event("windowsSandbox/setupCompleted") == await theirs.event("windowsSandbox/setupCompleted")
    for method, params in REFUSED_AT_ONCE.items():
        with pytest.raises(RpcError, match="not available in appserver"):
            await ours(method, params)
    check_round_trip(theirs)
    tried = {method for method, _ in LIKE_CODEX} | REFUSED_AT_ONCE.keys()
    assert tried == {each.method.name for each in declarations() if each.method.duty == "refuse"}
