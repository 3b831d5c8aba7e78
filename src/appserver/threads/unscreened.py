"""Accepted messages that a hook has yet to pass. It may block a secret, so each has a file that goes without trace."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any

import orjson

from appserver.runtime.files import make_private_dirs, open_private, open_regular
from appserver.threads.rollout.shelf import listing


def folder_of(home: str, thread_id: str) -> str:
    """It exists only while it holds a message."""
    return f"{home}/appserver/unscreened-v1/{thread_id}"


def save(folder: str, name: str, message: Mapping[str, Any]) -> None:
    make_private_dirs(folder)
    with open(f"{folder}/{name}", "xb", opener=open_private) as file:
        file.write(orjson.dumps(message))


def read(folder: str) -> dict[str, Any]:
    """In order of name. None for a torn file, whose message was never acknowledged."""
    found: dict[str, Any] = dict.fromkeys(sorted(listing(folder)))
    for name in found:
        with contextlib.suppress(ValueError), open(f"{folder}/{name}", "rb", opener=open_regular) as file:
            found[name] = orjson.loads(file.read())
    return found


def remove(folder: str, names: list[str]) -> None:
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{folder}/{name}")
    with contextlib.suppress(OSError):
        os.rmdir(folder)
