"""Reads the files that describe extensions. Strangers write them, so no size or shape is taken on trust."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from typing import Any

import orjson

from appserver.runtime.files import Stamp, stamp

MAX_DOCUMENT_BYTES = 16 << 20
Json = dict[str, Any]


def read_text(path: str) -> str:
    """Without a BOM, and with plain line ends. Raises OSError or ValueError."""
    # Opening a named pipe would otherwise wait for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_DOCUMENT_BYTES:
            raise ValueError(f"not a regular file of {MAX_DOCUMENT_BYTES >> 20} MiB or less")
        data = os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)
    text = data.decode("utf-16") if data[:2] in (b"\xff\xfe", b"\xfe\xff") else data.decode().removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_object(path: str) -> Json:
    """A JSON object. Raises OSError or ValueError."""
    value = orjson.loads(read_text(path))
    if not isinstance(value, dict):
        raise ValueError("expected a JSON object")
    return value


def all_unchanged(groups: Iterable[dict[str, Stamp]]) -> bool:
    for stamps in groups:
        for path, seen in stamps.items():
            if stamp(path) != seen:
                return False
    return True


def table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def trimmed(value: object) -> str | None:
    return value.strip() or None if isinstance(value, str) else None


def strings(value: object) -> list[str]:
    return [each for each in listed(value) if isinstance(each, str)]


def is_inside(path: str, root: str) -> bool:
    """Also after following links. Resolving every name is slow, and is needed only past a link or a `..`."""
    above = path
    while len(above) > len(root) and not above.endswith("/..") and not os.path.islink(above):
        above = above.rpartition("/")[0]
    return (bool(root) and above == root) or f"{os.path.realpath(path)}/".startswith(
        os.path.join(os.path.realpath(root), "")
    )
