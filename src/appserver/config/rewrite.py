"""Changes the text of a TOML file as little as new values allow."""

from __future__ import annotations

import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from appserver.config.settings import version_of
from appserver.config.tables import Table
from appserver.protocol.errors import INTERNAL_ERROR, RpcError


def rewritten(text: str, old: Table, new: Table) -> str:
    bom, text = ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)
    crlf = 0 < text.count("\n") == text.count("\r\n")
    text = text.replace("\r\n", "\n") if crlf else text
    text += "\n" if text and not text.endswith("\n") else ""
    # In some layouts, such as a table that is spread over the file, tomlkit misplaces a key. The second way writes
    # the changed tables anew.
    for write in (_in_place, _anew):
        try:
            document = tomlkit.parse(text)
            write(document, old, new)
            result = document.as_string()
            if _same(tomllib.loads(result), new):
                return bom + (result.replace("\n", "\r\n") if crlf else result)
        except (TOMLKitError, ValueError, KeyError):
            continue
    raise RpcError("failed to persist config.toml: its layout cannot be edited safely", INTERNAL_ERROR)


def _same(one: Any, other: Any) -> bool:
    # To Python, 1, 1.0 and true are equal.
    return version_of({"": one}) == version_of({"": other})


def _in_place(node: Any, old: Table, new: Table) -> None:
    for key in old.keys() - new.keys():
        del node[key]
    for key, value in new.items():
        if key in old and _same(old[key], value):
            continue
        if isinstance(value, dict) and value and isinstance(old.get(key), dict):
            _in_place(node[key], old[key], value)
        else:
            node[key] = _inline(value) if isinstance(node, InlineTable) else value


def _anew(document: Any, old: Table, new: Table) -> None:
    for key in old:
        if key not in new or not _same(old[key], new[key]):
            del document[key]
    for key, value in new.items():
        if key not in document:
            document[key] = value


def _inline(value: Any) -> Any:
    holder = tomlkit.array()
    holder.append(value)
    return holder[0]
