"""The list of skills that the model sees."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.extensions.skills.skill import Skill

_GUIDE = """\
A skill is a folder with instructions for one kind of task, in a SKILL.md.
Use a skill when the user names it or when the task fits its description, and say that you are using it.
Read its SKILL.md before you start, unless a <skill> message has already given you the text.
Paths in it are relative to its folder. Open only the files that you need, and prefer its scripts to writing your own.
If a skill cannot be read or does not fit, say so and go on without it.

Skills:
"""
_DESCRIPTION_LENGTHS = (1024, 512, 256, 128, 64, 32, 0)


def catalogue(skills: list[Skill], budget: int) -> str:
    """To fit `budget` characters, descriptions get shorter, and then the last skills are left out."""
    views = [skill.view for skill in skills if skill.advertised and skill.view["enabled"]]
    if not views:
        return ""
    for length in _DESCRIPTION_LENGTHS:
        lines = [f"- {view['name']}: {_shorten(view['description'], length)}(file: {view['path']})" for view in views]
        if sum(map(len, lines)) + len(lines) <= budget:
            return _GUIDE + "\n".join(lines)
    kept = 0
    while (budget := budget - len(lines[kept]) - 1) >= 0:
        kept += 1
    folders = list(dict.fromkeys(os.path.dirname(os.path.dirname(view["path"])) for view in views[kept:]))
    rest = f"{len(views) - kept} more skills are not listed. Look for them in: {', '.join(folders[:10])}"
    return _GUIDE + "\n".join([*lines[:kept], rest])


def _shorten(text: str, length: int) -> str:
    return f"{text} " if len(text) <= length else f"{text[:length]}... " if length else ""
