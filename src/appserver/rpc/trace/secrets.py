"""Removes secrets from messages. No I/O."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from appserver.runtime.secrets import REDACTED, SECRET_WORDS, without_secrets

# Messages are recorded on the event loop.
MAX_TEXT_CHARS = 100_000
_MIN_LENGTH = 8
_MAX_LEARNED = 1000

_SECRET_NAME = re.compile(rf"(?<!^env)(?:{SECRET_WORDS}|authorization|cookie|user_?code)$", re.IGNORECASE)
# Anything inside these may be a secret, whatever its name.
_SECRET_TABLES = frozenset({"env", "headers", "http_headers", "httpHeaders", "query_params", "set", "answers"})
# A secret cannot be recognised in pieces or in base64, so only their length is kept.
_OPAQUE = re.compile(r"^delta$|^stdin$|Base64$")


class Redactor:
    """Knows a secret by its field's name, by its look, or from having seen it in the environment or such a field."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._own = [
            value for name, value in environment.items() if _SECRET_NAME.search(name) and len(value) >= _MIN_LENGTH
        ]
        self._learned: deque[str] = deque(maxlen=_MAX_LEARNED)

    def __call__(self, value: Any, hide: bool = False) -> Any:
        if type(value) is str:
            return REDACTED if hide else self._text(value)
        if type(value) is list:
            return [self(each, hide or _is_secret_flag(last)) for last, each in pairwise([None, *value])]
        if type(value) is not dict:
            return REDACTED if hide and type(value) in (int, float) else value
        if "action" in value and "content" in value:
            # What the user typed into an MCP server's form.
            value = value | {"content": self(value["content"], True)}
        # A config edit, a header or a tool's argument may have its name beside its value.
        edited = str(value.get("keyPath") or value.get("name") or "value")
        return {name: self._field(edited if name == "value" else name, each, hide) for name, each in value.items()}

    def _field(self, name: str, value: Any, hide: bool) -> Any:
        if type(value) is str and _OPAQUE.search(name):
            return f"[{len(value)} characters]"
        if _SECRET_NAME.search(name):
            if type(value) is str and len(value) >= _MIN_LENGTH and value not in self._learned:
                self._learned.append(value)
            return self(value, True)
        return self(value, hide or not _SECRET_TABLES.isdisjoint(name.split(".")))

    def _text(self, text: str) -> str:
        if len(text) < _MIN_LENGTH:
            return text
        return without_secrets(text, (*self._own, *self._learned), limit=MAX_TEXT_CHARS)


def _is_secret_flag(argument: object) -> bool:
    return type(argument) is str and argument.startswith("--") and bool(_SECRET_NAME.search(argument))
