"""The secrets that this server knows: in its environment, its configuration and its credentials."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import orjson

from appserver.account.credentials import Credentials
from appserver.config.document import ConfigError
from appserver.config.store import ConfigStore

if TYPE_CHECKING:
    from appserver.runtime.app import App

_SHORTEST = 8
_SECRET_WORDS = "key|token|secret|password|passwd|credential|authorization|cookie"
_SECRET_TABLES = ("http_headers", "query_params")


def known_secrets(app: App, more: Iterable[Any] = ()) -> list[str]:
    """Longest first, as they are and as JSON spells them. `more` are tables of configuration."""
    credentials = app.get(Credentials)
    tables: list[Any] = [dict(os.environ), *more]
    with contextlib.suppress(ValueError):
        tables.append(credentials.file.read())
    with contextlib.suppress(ConfigError):
        tables.append(app.get(ConfigStore).load().values)
    found = {text for table in tables for text in _secrets_in(table, False)}
    if session := credentials.current():
        found.add(session.secret)
    texts = [text.encode(errors="replace").decode() for text in found if len(text) >= _SHORTEST]
    return sorted({*texts, *(orjson.dumps(text).decode()[1:-1] for text in texts)}, key=len, reverse=True)


def _secrets_in(value: Any, is_secret: bool) -> Iterator[str]:
    if isinstance(value, str) and is_secret:
        yield value
    for name, each in value.items() if isinstance(value, dict) else ():
        if name in ("env_key", "bearer_token_env_var"):
            yield os.environ.get(str(each), "")
        elif name == "env_http_headers" and isinstance(each, dict):
            yield from (os.environ.get(str(variable), "") for variable in each.values())
        else:
            is_named_so = isinstance(each, str) and re.search(_SECRET_WORDS, name, re.IGNORECASE)
            yield from _secrets_in(each, is_secret or name in _SECRET_TABLES or bool(is_named_so))
