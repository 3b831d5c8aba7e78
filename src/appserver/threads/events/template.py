"""Messages that differ only in a few values, with all the rest encoded once. No I/O."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from appserver.runtime.wire import encode, escape_separators

# No id that a template is made with can contain this.
_MARK = os.urandom(16).hex()
_SLOT = re.compile(f'"{_MARK}(..)"|{_MARK}(..)'.encode())


class Template:
    def __init__(self, shape: Callable[..., Any], count: int) -> None:
        """`shape` builds a message from `count` slots, each of which is a whole value or the end of a string."""
        parts = _SLOT.split(encode(shape(*(f"{_MARK}{index:02}" for index in range(count)))))
        self._fixed = tuple(parts[::3])
        order = [count]
        for index, (whole, within) in enumerate(zip(parts[1::3], parts[2::3], strict=True), count + 1):
            order += int(whole or within), index
        self._arrange = itemgetter(*order)

    def fill(self, *values: bytes) -> bytes:
        """Takes the slots' values as JSON."""
        return escape_separators(b"".join(self._arrange(values + self._fixed)))
