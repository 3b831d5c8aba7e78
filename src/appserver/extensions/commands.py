"""Makes skills of Claude Code's slash commands."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import orjson

from appserver.extensions import frontmatter
from appserver.extensions.documents import read_text, trimmed
from appserver.extensions.skills.skill import MAX_NAME_CHARS

# Arguments, shell output and file references, which only Claude Code fills in.
_TEMPLATE = re.compile(r"\$ARGUMENTS|\$\d|! ?`|(?<!\S)@\S")


def command_skills(paths: Iterable[str], *, need_description: bool) -> dict[str, str]:
    """The text of a SKILL.md by skill name, for the commands in these files and folders that work as plain text."""
    skills = []
    for command, path in (each for given in paths for each in _commands(given)):
        name = re.sub("[^a-z0-9]+", "-", f"source-command-{command}".lower()).strip("-")
        try:
            header, body = frontmatter.split(read_text(path))
        except (OSError, ValueError):
            continue
        description = trimmed((header or {}).get("description"))
        if _TEMPLATE.search(body) or ("{{" in body and "}}" in body) or len(name) > MAX_NAME_CHARS:
            continue
        if description or not need_description:
            quoted = orjson.dumps(description or f"Run the `{command}` command").decode()
            opening = f"Follow these steps when the user asks for the `{command}` command."
            skills.append((name, f"---\nname: {name}\ndescription: {quoted}\n---\n\n{opening}\n\n{body.strip()}\n"))
    counts = Counter(name for name, _ in skills)
    return {name: text for name, text in sorted(skills) if counts[name] == 1}


def _commands(given: str) -> Iterator[tuple[str, str]]:
    folders = os.walk(given) if os.path.isdir(given) else [(os.path.dirname(given), [], [os.path.basename(given)])]
    base = given if os.path.isdir(given) else os.path.dirname(given)
    for folder, _, names in folders:
        for name in names:
            path = f"{folder}/{name}"
            if name.endswith(".md") and name != "README.md" and not os.path.islink(path):
                yield os.path.relpath(path, base).removesuffix(".md").replace("/", "-"), path
