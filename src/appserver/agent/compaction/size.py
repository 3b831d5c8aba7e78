"""How much of a context window things take, without a tokenizer."""

from __future__ import annotations

from typing import Any

BYTES_PER_TOKEN = 4
_TOKENS_PER_MEDIUM = 2000


def estimate(value: Any) -> int:
    if type(value) is str:
        return (len(value) if value.isascii() else len(value.encode())) // BYTES_PER_TOKEN + 1
    if type(value) is list:
        return sum(map(estimate, value))
    if type(value) is dict:
        is_medium = value.get("type") in ("input_image", "input_audio")
        return _TOKENS_PER_MEDIUM if is_medium else sum(map(estimate, value.values()))
    return 0
