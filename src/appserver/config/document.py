"""Reads a TOML file, and says where it is wrong."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable

import tomli

from appserver.config.shapes import CONFIG, Shape, WrongValue, checked
from appserver.config.tables import KeyPath, Table, lookup
from appserver.protocol.errors import RpcError
from appserver.runtime.files import open_regular

MAX_BYTES = 8 << 20


class ConfigError(RpcError):
    def __init__(self, problem: str, path: str | None = None, line: int | None = None, column: int = 1) -> None:
        self.path, self.line, self.column = path, line, column
        place = f"{path}:{line}:{column}" if line else path
        self.details = f"{place}: {problem}" if place else problem
        super().__init__(f"failed to load configuration: {self.details}")


def read_text(path: str) -> str:
    """With its BOM and line endings. A missing file is empty."""
    try:
        with open(path, "rb", opener=open_regular) as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        # The file that it led to may have held limits, so the defaults are no stand-in.
        if os.path.islink(path):
            raise ConfigError(f"a symbolic link to {os.readlink(path)}, which does not exist", path) from None
        return ""
    except OSError as error:
        raise ConfigError(str(error.strerror), path) from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"larger than {MAX_BYTES >> 20} MiB", path)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ConfigError("not UTF-8; save it in that encoding", path, data.count(b"\n", 0, error.start) + 1) from None


# An edit parses the old text and the new, and the store then parses the new again.
loads: Callable[[str], Table] = functools.lru_cache(8)(tomli.loads)


def parse(text: str, path: str) -> Table:
    try:
        return loads(text.removeprefix("\ufeff"))
    except RecursionError:
        raise ConfigError("nested too deeply", path) from None
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        line, column = map(int, re.findall(r"\d+", place) or (text.rstrip().count("\n") + 1, 1))
        raise ConfigError(problem, path, line, column) from None


def checked_config(text: str, path: str) -> Table:
    """The values of a config.toml, with its paths made absolute. An edit checks them, and then the store does."""
    return _checked_config(text, path, os.environ.get("HOME"))


@functools.lru_cache(8)
def _checked_config(text: str, path: str, _meaning_of_tilde: str | None) -> Table:
    values: Table = checked(parse(text, path), CONFIG, os.path.dirname(path))
    return values


def read_table(path: str, shape: Shape) -> tuple[Table, Table]:
    """What the file says, and the same with its paths made absolute."""
    text = read_text(path)
    written = parse(text, path)
    try:
        return written, checked_config(text, path) if shape is CONFIG else checked(
            written, shape, os.path.dirname(path)
        )
    except WrongValue as error:
        raise ConfigError(str(error), path, line_of(error.path, text)) from None


def line_of(path: KeyPath, text: str) -> int | None:
    """tomli keeps no positions, so this finds the shortest beginning of the file that holds the key."""
    lines = text.removeprefix("\ufeff").split("\n")
    mentions = [number for number, line in enumerate(lines) if path and path[-1] in line]
    for number in mentions[:100]:
        key = lines[number].partition("=")[0]
        for last in (lines[number], f"{key}= 0"):
            try:
                if lookup(tomli.loads("\n".join([*lines[:number], last, ""])), path) is not None:
                    return number + 1
            except tomli.TOMLDecodeError:
                continue
    return None
