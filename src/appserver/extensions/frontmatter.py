"""Markdown with a YAML header, as skills and commands are written."""

from __future__ import annotations

import re

from appserver.extensions.documents import Json

MAX_YAML_CHARS = 64 << 10
# libyaml recurses on the C stack, once for each of these at worst.
_MAX_OPENINGS = 2000
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?\n)??[ \t]*---[ \t]*(?:\n|\Z)", re.DOTALL)
_PLAIN_LINE = re.compile(r"([\w-]+): +([^\W_].*)")
_PROSE_LINE = re.compile(r"^( *[\w-]+:) +([^\s'\"|>].*?)(?:[ \t]+#.*)?$", re.MULTILINE)


def split(text: str) -> tuple[Json | None, str]:
    """The header, if there is one, and the body. Raises ValueError."""
    match = _HEADER.match(text)
    return (parse_yaml(match[1] or ""), text[match.end() :]) if match else (None, text)


def parse_yaml(text: str) -> Json:
    """A mapping, in which every scalar is a string. Raises ValueError."""
    if len(text) > MAX_YAML_CHARS or (
        len(text) > _MAX_OPENINGS and sum(map(text.count, "[{?")) + text.count("- ") > _MAX_OPENINGS
    ):
        raise ValueError(f"invalid YAML: over {MAX_YAML_CHARS} characters or {_MAX_OPENINGS} collections and items")
    # Most headers are a few plain lines, and a list of skills reads hundreds. YAML has rules for tabs and breaks.
    lines = [_PLAIN_LINE.fullmatch(line) for line in text.split("\n") if line]
    if all(lines) and " #" not in text and text.replace("\n", "").isprintable():
        return {line[1]: line[2].rstrip(" ") for line in lines if line}
    import yaml

    failure = None
    # Authors write prose such as `description: Use when: ...` without the quotes that YAML wants.
    for attempt in (text, _PROSE_LINE.sub(_quote, text)):
        try:
            value = yaml.load(attempt, yaml.CBaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            failure = failure or error
            continue
        if value and not isinstance(value, dict):
            raise ValueError("invalid YAML: expected a mapping")
        return value or {}
    raise ValueError(f"invalid YAML: {' '.join(str(failure).split())}")


def _quote(line: re.Match[str]) -> str:
    value = line[2]
    if ": " not in f"{value} " and value[0] not in "[{@`*":
        return line[0]
    return f"{line[1]} '" + value.replace("'", "''") + "'"
