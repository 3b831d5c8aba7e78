"""Removes secrets from messages. No I/O."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

REDACTED = "[redacted]"
_MIN_LENGTH = 8
_MAX_LEARNED = 1000

_WORDS = r"(?:api[_-]?key|access[_-]?key|private[_-]?key|[_-]key|token|secret|passw(?:or)?d|passphrase|credentials?)"
_SECRET_NAME = re.compile(rf"(?<!^env)(?:{_WORDS}|authorization|cookie|user_?code)$", re.IGNORECASE)
# Anything inside these may be a secret, whatever its name.
_SECRET_TABLES = frozenset({"env", "headers", "http_headers", "httpHeaders", "query_params", "set", "answers"})
# A secret cannot be recognised in pieces or in base64, so only their length is kept.
_OPAQUE = re.compile(r"^delta$|^stdin$|Base64$")
_SECRET_TEXT = re.compile(
    "|".join(
        [
            r"\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza|npm_)[\w-]{16,}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
            r"(?<![\w-])eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*",
            r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END|$)",
            r"(?i:(?<=\bbearer )|(?<=: basic ))[\w.~+/=-]{8,}",
            r"(?<=://)[^/\s@]{1,256}(?=@)",
            r"(?:(?<=[?&]code=)|(?<=[?&]state=)|(?<=[?&]key=)|(?<=[?&]sig=))[^&\s]+",
        ]
    )
)
_ASSIGNMENT = re.compile(
    rf"""({_WORDS}\\?["']? ?[=:] ?\\?["']?|--[a-z-]{{0,20}}{_WORDS} )[^\s"'&\\,;]{{4,}}""", re.IGNORECASE
)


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
            return value
        if "action" in value and "content" in value:
            # What the user typed into an MCP server's form.
            value = value | {"content": self(value["content"], True)}
        # A config edit names the key beside its value.
        edited = str(value.get("keyPath", "value"))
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
        for secret in (*self._own, *self._learned):
            text = text.replace(secret, REDACTED)
        return _ASSIGNMENT.sub(rf"\1{REDACTED}", _SECRET_TEXT.sub(REDACTED, text))


def _is_secret_flag(argument: object) -> bool:
    return type(argument) is str and argument.startswith("--") and bool(_SECRET_NAME.search(argument))
