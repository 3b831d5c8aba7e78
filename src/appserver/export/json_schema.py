"""JSON Schema files, in Codex's layout."""

from __future__ import annotations

import re
from collections.abc import Iterable

import orjson

from appserver.export.declarations import Declaration
from appserver.export.definitions import REFERENCE, Schema
from appserver.export.messages import Messages
from appserver.protocol.server_requests import SERVER_REQUESTS

_OF_SERVER_REQUESTS = {kind.__name__ for kinds in SERVER_REQUESTS.values() for kind in kinds}
_UNVERSIONED = re.compile("JSONRPC.*|FuzzyFileSearch.*|RequestId|(Client|Server)(Request|Notification)")


def files(declarations: Iterable[Declaration], experimental: bool) -> dict[str, bytes]:
    messages = Messages(declarations, experimental, unlisted=False)
    written = {}
    for name in sorted(messages.roots):
        schema = messages.named[name]
        written[f"{_folder(name)}{name}.json"] = _document(name, schema, messages.reachable(schema))
    named = dict(sorted(messages.named.items()))
    return written | {
        "codex_app_server_protocol.schemas.json": _nested_bundle(named),
        "codex_app_server_protocol.v2.schemas.json": _document("CodexAppServerProtocolV2", {"type": "object"}, named),
    }


def single_file(declarations: Iterable[Declaration]) -> bytes:
    named = Messages(declarations, True, unlisted=True).named
    return _document("AppServerProtocol", {"type": "object"}, dict(sorted(named.items())))


def _folder(name: str) -> str:
    if name.startswith("Initialize"):
        return "v1/"
    return "" if name in _OF_SERVER_REQUESTS or _UNVERSIONED.fullmatch(name) else "v2/"


def _nested_bundle(named: dict[str, Schema]) -> bytes:
    v2 = {name: schema for name, schema in named.items() if _folder(name) == "v2/"}
    rest = {name: schema for name, schema in named.items() if name not in v2}
    bundle = _document("CodexAppServerProtocol", {"type": "object"}, rest | {"v2": v2}).decode()
    return re.sub(rf'"{REFERENCE}(\w+)"', lambda m: f'"{REFERENCE}v2/{m[1]}"' if m[1] in v2 else m[0], bundle).encode()


def _document(title: str, schema: Schema, definitions: dict[str, Schema]) -> bytes:
    document = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, **schema}
    if definitions:
        document["definitions"] = definitions
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
