"""The skills that a message calls up."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.protocol.skills import SkillMetadata
    from appserver.protocol.user_input import UserInput

_MENTION = re.compile(r"\[\$[\w:.-]{1,300}\]\(([^)\n]{1,4096})\)|(?<![\w$])\$([\w:.-]*\w)")


def mentioned(inputs: list[UserInput], views: list[SkillMetadata], cwd: str) -> list[SkillMetadata]:
    """By a skill input, `[$name](path)` or `$name`. Of several with one name, the first in `views` is meant."""
    wanted: list[tuple[str, str]] = []
    for part in inputs:
        if part["type"] == "skill":
            wanted.append((part["path"], ""))
        elif part["type"] == "text" and "$" in part["text"]:
            wanted += _MENTION.findall(part["text"])
    if not wanted:
        return []
    by_path = {view["path"]: view for view in views if view["enabled"]}
    by_name = {view["name"]: view for view in reversed(by_path.values())}
    chosen: dict[str, SkillMetadata] = {}
    # A path says which skill a name stands for, so paths go first.
    for path, name in sorted(dict.fromkeys(wanted), key=lambda each: not each[0]):
        if path and "\0" not in path:
            view = by_path.get(os.path.realpath(os.path.join(cwd, path.strip().removeprefix("skill://"))))
        else:
            view = None if any(each["name"] == name for each in chosen.values()) else by_name.get(name)
        if view:
            chosen[view["path"]] = view
    return list(chosen.values())
