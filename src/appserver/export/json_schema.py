"""JSON Schema files, in Codex's layout."""

from __future__ import annotations

import re

import orjson

from appserver.export.editions import REFERENCE, Defined, Definition, Schema, references

_UNVERSIONED = re.compile("JSONRPC.*|FuzzyFileSearch.*|RequestId|(Client|Server)(Request|Notification)")


def files(defined: Defined) -> dict[str, bytes]:
    named = {name: each.schema for name, each in defined.items()}
    used = {name: set(references(schema)) for name, schema in named.items()}
    written = {
        f"{_folder(name, each)}{name}.json": _document(name, each.schema, {n: named[n] for n in _reachable(name, used)})
        for name, each in defined.items()
        if each.is_root
    }
    return written | {
        "codex_app_server_protocol.schemas.json": _nested_bundle(defined),
        "codex_app_server_protocol.v2.schemas.json": _document("CodexAppServerProtocolV2", {"type": "object"}, named),
    }


def single_file(named: dict[str, Schema]) -> bytes:
    return _document("AppServerProtocol", {"type": "object"}, dict(sorted(named.items())))


def _reachable(name: str, used: dict[str, set[str]]) -> list[str]:
    found: set[str] = set()
    due = used[name]
    while due:
        found |= due
        due = {other for each in due for other in used[each]} - found
    return sorted(found)


def _folder(name: str, definition: Definition) -> str:
    if name.startswith("Initialize"):
        return "v1/"
    return "" if definition.of_server_request or _UNVERSIONED.fullmatch(name) else "v2/"


def _nested_bundle(defined: Defined) -> bytes:
    v2 = {name: each.schema for name, each in defined.items() if _folder(name, each) == "v2/"}
    rest = {name: each.schema for name, each in defined.items() if name not in v2}
    bundle = _document("CodexAppServerProtocol", {"type": "object"}, rest | {"v2": v2}).decode()
    return re.sub(rf'"{REFERENCE}(\w+)"', lambda m: f'"{REFERENCE}v2/{m[1]}"' if m[1] in v2 else m[0], bundle).encode()


def _document(title: str, schema: Schema, definitions: dict[str, Schema]) -> bytes:
    document = {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, **schema}
    if definitions:
        document["definitions"] = definitions
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
