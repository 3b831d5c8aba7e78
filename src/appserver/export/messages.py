"""The whole protocol as definitions: each message's type, and the unions of messages in each direction."""

from __future__ import annotations

from collections.abc import Iterable
from types import NoneType
from typing import Any, get_args

from appserver.export.declarations import Declaration
from appserver.export.definitions import Definitions
from appserver.export.editions import REFERENCE, TYPESCRIPT, Defined, Definition, Edition, Schema
from appserver.protocol import jsonrpc
from appserver.protocol.common import RequestId
from appserver.protocol.config import AppConfig
from appserver.protocol.diagnostics import StartupGatewayOAuthChangedNotification
from appserver.protocol.models import ModelProviderError
from appserver.protocol.notifications import NOTIFICATIONS
from appserver.protocol.server_requests import SERVER_REQUESTS
from appserver.protocol.unavailable import UserVerificationRpcError

_ENVELOPES = (RequestId, jsonrpc.JSONRPCMessage, jsonrpc.JSONRPCErrorError, *get_args(jsonrpc.JSONRPCMessage.__value__))
# Codex exports these though no method names them.
_STRAYS = (ModelProviderError, StartupGatewayOAuthChangedNotification, UserVerificationRpcError)


def defined(declarations: Iterable[Declaration], edition: Edition) -> Defined:
    messages = Messages(declarations, edition.experimental, unlisted=edition.language == "ts")
    named = messages.named
    if edition.language == "ts":
        # Codex's TypeScript says this, and its JSON Schema does not.
        if "AppsConfig" in named:
            named["AppsConfig"]["additionalProperties"] = messages.describe(AppConfig)
        envelope = named["ServerNotification"]
        named |= {"ServerNotificationEnvelope": envelope, "ServerNotification": {"oneOf": envelope["oneOf"]}}
    asked = {kind.__name__ for kinds in SERVER_REQUESTS.values() for kind in kinds}
    return {name: Definition(named[name], name in messages.roots, name in asked) for name in sorted(named)}


class Messages(Definitions):
    def __init__(self, declarations: Iterable[Declaration], experimental: bool, *, unlisted: bool) -> None:
        """Codex states `unlisted` methods and raw events in its TypeScript, and not in its JSON Schema."""
        super().__init__(experimental)
        # The types that get a JSON Schema file of their own.
        self.roots: set[str] = set()
        for kind in (*_ENVELOPES, *_STRAYS):
            self._root(kind)
        client = []
        for method, params, response in declarations:
            if (experimental or not method.experimental) and (unlisted or method.listed):
                summary = (method.handler.__doc__ or "").partition("\n")[0]
                client.append(self._request(method.name, params) | ({"description": summary} if summary else {}))
                self._root(response)
        server = []
        for name, (params, response) in SERVER_REQUESTS.items():
            server.append(self._request(name, params))
            self._root(response)
        notifications = {name: _message(name, params=self._root(kind)) for name, kind in NOTIFICATIONS.items()}
        sent = [each for name, each in notifications.items() if unlisted or not name.startswith("rawResponse")]
        unions: dict[str, Schema] = {
            "ClientRequest": {"oneOf": client},
            "ClientNotification": {"oneOf": [_message("initialized")]},
            "ServerRequest": {"oneOf": server},
            "ServerNotification": {"oneOf": sent, "properties": {"emittedAtMs": {"type": "integer"}}},
        }
        self.named |= unions
        self.roots |= unions.keys()

    def _root(self, kind: Any) -> Schema:
        schema = self.describe(kind)
        if "$ref" in schema:
            self.roots.add(schema["$ref"].removeprefix(REFERENCE))
        return schema

    def _request(self, name: str, params: Any) -> Schema:
        schema = self._root(params)
        request = _message(name, id=self.describe(RequestId), params=schema)
        if params is NoneType or NoneType in get_args(params):
            request["required"].remove("params")
            for given in set(get_args(params)) - {NoneType}:
                self._root(given)
                self.named[f"Nullable{given.__name__}"] = dict(schema)
                self.roots.add(f"Nullable{given.__name__}")
            if hint := "undefined" if params is NoneType else _PARAMS_IN_TYPESCRIPT.get(name):
                schema[TYPESCRIPT] = hint
        return request


# Codex's TypeScript spells these optional params in ways of its own.
_PARAMS_IN_TYPESCRIPT = {
    "account/rateLimits/read": "not null",
    "account/usage/read": "not null",
    "remoteControl/enable": "required",
    "remoteControl/disable": "required",
}


def _message(method: str, **fields: Schema) -> Schema:
    properties = {"method": {"type": "string", "enum": [method]}, **fields}
    return {"type": "object", "properties": properties, "required": list(properties)}
