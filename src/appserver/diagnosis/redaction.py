"""The secrets that this server knows: in its environment, its configuration and its credentials."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.account.credentials import Credentials
from appserver.config.document import ConfigError
from appserver.config.store import ConfigStore

if TYPE_CHECKING:
    from appserver.runtime.app import App

_SHORTEST = 8
_SECRET_WORDS = re.compile("key|token|secret|password|passwd|credential|authorization|cookie")
_SECRET_TABLES = ("http_headers", "query_params")


def known_secrets(app: App, more: Iterable[Any] = ()) -> list[str]:
    """Longest first, as they are and as JSON spells them. `more` are tables of configuration."""
    credentials = app.get(Credentials)
    tables: list[Any] = [os.environ, *more]
    with contextlib.suppress(ValueError):
        tables.append(credentials.file.read())
    with contextlib.suppress(ConfigError):
        tables.append(app.get(ConfigStore).load().values)
    found: set[str] = set()
    for table in filter(None, tables):
        _secrets_in(table, False, found)
    if session := credentials.current():
        found.add(session.secret)
    texts = [text.encode(errors="replace").decode() for text in found if len(text) >= _SHORTEST]
    return sorted({*texts, *(orjson.dumps(text).decode()[1:-1] for text in texts)}, key=len, reverse=True)


def _secrets_in(table: Mapping[str, Any], is_secret: bool, found: set[str]) -> None:
    for name, each in table.items():
        if name in ("env_key", "bearer_token_env_var"):
            found.add(os.environ.get(str(each), ""))
        elif isinstance(each, str):
            if len(each) >= _SHORTEST and (is_secret or name in _SECRET_TABLES or _SECRET_WORDS.search(name.lower())):
                found.add(each)
        elif name == "env_http_headers" and isinstance(each, dict):
            found.update(os.environ.get(str(variable), "") for variable in each.values())
        elif isinstance(each, dict):
            _secrets_in(each, is_secret or name in _SECRET_TABLES, found)
