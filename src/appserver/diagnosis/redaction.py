"""Removes secrets from text: those that this server knows, and whatever looks like one."""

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

REDACTED = b"[REDACTED]"
_SHORTEST = 8
_SECRET_WORDS = "key|token|secret|password|passwd|credential|authorization|cookie"
_SECRET_TABLES = ("http_headers", "query_params")
# The first group of each stays.
_LOOKS_SECRET = [
    re.compile(pattern, flags)
    for pattern, flags in (
        (rb"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[A-Za-z0-9+/=\s\\:,-]*", 0),
        (rb"(\\[nrt]|\b)(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|hf_|npm_)[\w-]{16,}", 0),
        (rb"(\\[nrt]|\b)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", 0),
        (rb"((?:Bearer|Basic) )[\w.~+/=-]{8,}", 0),
        (rb"(://[^\s/:@\"\\]{0,100}:)[^\s/@\"\\]{1,200}(?=@)", 0),
        (
            rb"""((?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d)"""
            rb"""(?:\\{0,3}["'] ?[:=] ?\\{0,3}["']| ?= ?(?:\\{0,3}["'])?|: (?:\\{0,3}["'])?))[^\s"'\\,;&]{4,}""",
            re.IGNORECASE,
        ),
    )
]


def known_secrets(app: App, more: Iterable[Any] = ()) -> list[bytes]:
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
    texts = [text.encode(errors="replace") for text in found if len(text) >= _SHORTEST]
    return sorted({*texts, *(orjson.dumps(text.decode())[1:-1] for text in texts)}, key=len, reverse=True)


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


def redacted(data: bytes, secrets: list[bytes]) -> bytes:
    for secret in secrets:
        data = data.replace(secret, REDACTED)
    for pattern in _LOOKS_SECRET:
        data = pattern.sub(rb"\1" + REDACTED, data)
    return data
