"""Removes secrets from messages. No I/O."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any, TypeVar

from appserver.runtime.secrets import REDACTED, SECRET_WORDS, without_secrets

T = TypeVar("T")

# Messages are recorded on the event loop.
MAX_TEXT_CHARS = 100_000
MAX_MESSAGE_CHARS = 400_000
MAX_MESSAGE_VALUES = 5000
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
        self._values_left = self._chars_left = 0

    def __call__(self, message: Any) -> Any:
        self._values_left, self._chars_left = MAX_MESSAGE_VALUES, MAX_MESSAGE_CHARS
        if type(message) is dict:
            # These come first, so that a cut spares them.
            message = {name: message[name] for name in ("id", "method") if name in message} | message
        return self._value(message, False)

    def _value(self, value: Any, hide: bool) -> Any:
        if type(value) is str:
            return REDACTED if hide else self._text(value)
        if type(value) is list:
            pairs = self._affordable(pairwise(chain([None], value)))
            items = [self._value(each, hide or _is_secret_flag(last)) for last, each in pairs]
            return items if len(items) == len(value) else [*items, f"[{len(value) - len(items)} more items]"]
        if type(value) is not dict:
            return REDACTED if hide and type(value) in (int, float) else value
        # What the user typed into an MCP server's form.
        typed = "content" if "action" in value else None
        # A config edit, a header or a tool's argument may have its name beside its value.
        edited = str(value.get("keyPath") or value.get("name") or "value") if "value" in value else ""
        fields = {
            name: self._field(edited if name == "value" else name, each, hide or name == typed)
            for name, each in self._affordable(value.items())
        }
        return fields if len(fields) == len(value) else fields | {"...": f"[{len(value) - len(fields)} more fields]"}

    def _affordable(self, entries: Iterable[T]) -> Iterator[T]:
        for entry in entries:
            if self._values_left <= 0 or self._chars_left <= 0:
                return
            self._values_left -= 1
            yield entry

    def _field(self, name: str, value: Any, hide: bool) -> Any:
        self._chars_left -= len(name)
        if len(name) > MAX_TEXT_CHARS:
            return REDACTED
        if type(value) is str and _OPAQUE.search(name):
            return f"[{len(value)} characters]"
        if _SECRET_NAME.search(name):
            if type(value) is str and len(value) >= _MIN_LENGTH and value not in self._learned:
                self._learned.append(value)
            return self._value(value, True)
        return self._value(value, hide or not _SECRET_TABLES.isdisjoint(name.split(".")))

    def _text(self, text: str) -> str:
        if len(text) < _MIN_LENGTH:
            return text
        self._chars_left -= min(len(text), MAX_TEXT_CHARS)
        return without_secrets(text, (*self._own, *self._learned), limit=MAX_TEXT_CHARS)


def _is_secret_flag(argument: object) -> bool:
    return type(argument) is str and argument.startswith("--") and bool(_SECRET_NAME.search(argument[-64:]))
