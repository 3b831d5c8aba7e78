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
_SLOT = re.compile(f'"?{_MARK}(..)(?:(?<="{_MARK}..)")?'.encode())


class Template:
    def __init__(self, shape: Callable[..., Any], count: int) -> None:
        """`shape` builds a message from `count` slots, each of which is a whole value or the end of a string."""
        # Fixed text, with a slot's index at every odd place.
        self._parts = _SLOT.split(encode(shape(*(f"{_MARK}{index:02}" for index in range(count)))))
        self._arrange = itemgetter(*map(int, self._parts[1::2]))

    def fill(self, values: tuple[bytes, ...]) -> bytes:
        """Takes the slots' values as JSON."""
        self._parts[1::2] = self._arrange(values)
        return escape_separators(b"".join(self._parts))
