"""Removes whatever looks like a secret from text. JSON stays valid, at any depth of escaping."""

import heapq
import re
from collections.abc import Iterable, Iterator

REDACTED = "[redacted]"
SECRET_WORDS = (
    r"(?:(?:api|access|private|secret|[_-])key|token|secret|passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|credentials?)"
)

_QUOTE = r"""\\{0,7}["']"""
_WORD_START = r"(\\[nrt]|(?<![\w-]))"
# In quotes, a value may hold spaces and punctuation.
_VALUE = r"""(?:(?<=["'])[^"'\\\r\n]{4,}|[^\s"'\\,;&]{4,})"""
_KEY_MARK = "[A-Z ]{0,30}PRIVATE KEY-----"
# A search holds the interpreter's lock to its end, so a long text is searched a window at a time.
_WINDOW = 16384
# Each pattern knows a secret by this many characters from its start. Its first group stays.
_REACH = 8192
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"()-----BEGIN {_KEY_MARK}(?:[\w+/=\s:,]++|\\{{1,64}}[nrt]|-(?!----END))*+",
        # The end of a log may begin inside a key.
        rf"\A()[A-Za-z0-9+/=\s]++(?=-----END {_KEY_MARK})",
        r"(\\[nrt]|\b)(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|hf_|npm_)[\w-]{16,}",
        rf"{_WORD_START}eyJ(?:[\w-]{{5,}}+\.[\w-]{{5,}}+\.[\w-]*|[\w.-]{{8000,}})",
        r"""(?i)(bearer |[:"'] ?basic )[\w.~+/=-]{8,}""",
        r"""(://)[^\s/@"\\]{1,300}(?=@)""",
        r"""([?&](?:code|state|key|sig)=)[^\s"'\\&]+""",
        rf"(?i)({SECRET_WORDS}(?:{_QUOTE} ?[:=] ?{_QUOTE}| ?[:=] ?(?:{_QUOTE})?)){_VALUE}",
        rf"(?i)(--(?<!---)[a-z-]{{0,20}}{SECRET_WORDS} (?:{_QUOTE})?){_VALUE}",
        r"""(?i)((?:cookie|authorization): )[^"'\\\r\n]{4,}""",
    )
]


def without_secrets(text: str, known: Iterable[str] = (), *, limit: int | None = None) -> str:
    """`limit` keeps only so many characters of `text`, and reads few more. A secret that it cuts goes too."""
    end = len(text) if limit is None else min(limit, len(text))
    present = (secret for secret in known if secret and text.find(secret, 0, end + len(secret)) >= 0)
    found = [_occurrences(secret, text, end) for secret in present]
    pieces, at = [], 0
    for start, stop in heapq.merge(*found, *(_matches(pattern, text, end) for pattern in _PATTERNS)):
        if at <= start < end:
            pieces += [text[at:start], REDACTED]
        at = max(at, stop) if start < end else at
    left_out = f"[{len(text) - end} more characters]" if end < len(text) else ""
    return "".join([*pieces, text[at:end], left_out])


def _occurrences(secret: str, text: str, end: int) -> Iterator[tuple[int, int]]:
    at = 0
    while (at := text.find(secret, at, end + len(secret))) >= 0:
        yield at, (at := at + len(secret))


def _matches(pattern: re.Pattern[str], text: str, end: int) -> Iterator[tuple[int, int]]:
    at = 0
    while at < end:
        edge = min(at + _WINDOW, end)
        found = pattern.search(text, at, edge + _REACH)
        if not found or found.start() >= edge:
            at = edge
            continue
        if found.end() >= edge:
            found = pattern.match(text, found.start(), end + _REACH) or found
        yield found.end(1), (at := found.end())
