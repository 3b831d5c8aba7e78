"""Removes whatever looks like a secret from text. JSON stays valid, at any depth of escaping."""

import re
from collections.abc import Iterable

REDACTED = "[redacted]"
SECRET_WORDS = (
    r"(?:(?:api|access|private|secret|[_-])key|token|secret|passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|credentials?)"
)

_QUOTE = r"""\\{0,7}["']"""
_WORD_START = r"(\\[nrt]|(?<![\w-]))"
# In quotes, a value may hold spaces and punctuation.
_VALUE = r"""(?:(?<=["'])[^"'\\\r\n]{4,}|[^\s"'\\,;&]{4,})"""
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\w+/=\s:,]|\\+[nrt]|-(?!----END))*+")
# A search holds the interpreter's lock to its end, so a long text is searched a few lines at a time.
_SOME_LINES = re.compile(r"(?s).{1,16384}[^\n]*")
# None spans lines. The first group of each stays.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(\\[nrt]|\b)(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|hf_|npm_)[\w-]{16,}",
        rf"{_WORD_START}eyJ[\w-]{{5,}}+\.[\w-]{{5,}}+\.[\w-]*",
        r"""(?i)(bearer |[:"'] ?basic )[\w.~+/=-]{8,}""",
        r"""(://)[^\s/@"\\]{1,300}(?=@)""",
        r"""([?&](?:code|state|key|sig)=)[^\s"'\\&]+""",
        rf"(?i)({SECRET_WORDS}(?:{_QUOTE} ?[:=] ?{_QUOTE}| ?[:=] ?(?:{_QUOTE})?)){_VALUE}",
        rf"(?i)(--[a-z-]{{0,20}}{SECRET_WORDS} (?:{_QUOTE})?){_VALUE}",
        r"""(?i)((?:cookie|authorization): )[^"'\\\r\n]{4,}""",
    )
]


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    for secret in known:
        text = text.replace(secret, REDACTED)
    return _SOME_LINES.sub(_redacted, _PRIVATE_KEY.sub(REDACTED, text))


def _redacted(lines: re.Match[str]) -> str:
    text = lines[0]
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return text
