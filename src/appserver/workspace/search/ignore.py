"""The rules of an ignore file, as gitignore(5) gives them. No I/O.

The libraries for this try each rule on each whole path, which takes seconds on a large tree. Here most rules see only
a name, and all of a file's rules are one expression.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|[^\]])*\]|\*+|.", re.DOTALL)
_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "space": " \t", "upper": "A-Z"}


class Rules:
    def __init__(self, text: str) -> None:
        parsed = [rule for line in text.splitlines() if (rule := _parse(line))]
        self._negated = [False, *(negated for _, negated, _, _ in parsed)]
        self._has_names = not all(anchored for _, _, anchored, _ in parsed)
        self._has_paths = any(anchored for _, _, anchored, _ in parsed)

        def matcher(of_paths: bool, of_folders: bool) -> Callable[[str], re.Match[str] | None]:
            # The last rule that matches decides, so it is tried first. An empty group tells which it was.
            choices = [
                f"{pattern}\\Z(?P<r{number}>)"
                for number, (pattern, _, anchored, folders_only) in enumerate(parsed, 1)
                if anchored == of_paths and (of_folders or not folders_only)
            ]
            return re.compile("|".join(reversed(choices)) or "(?!)", re.DOTALL).match

        self._by_name = matcher(False, False), matcher(False, True)
        self._by_path = matcher(True, False), matcher(True, True)

    def __bool__(self) -> bool:
        return self._has_names or self._has_paths

    def mention(self, folder: str, names: list[str], are_folders: bool) -> bool:
        """Whether any of these entries has a verdict. In most folders none has."""
        if self._has_names and any(map(self._by_name[are_folders], names)):
            return True
        return self._has_paths and any(map(self._by_path[are_folders], map(folder.__add__, names)))

    def verdict(self, folder: str, name: str, is_folder: bool) -> bool | None:
        """Whether an entry is ignored; None when no rule says. `folder` is relative to the file, with its slash."""
        by_name = self._by_name[is_folder](name)
        by_path = self._by_path[is_folder](folder + name) if self._has_paths else None
        if by_name is None and by_path is None:
            return None
        return not self._negated[
            max(int(found.lastgroup[1:]) for found in (by_name, by_path) if found and found.lastgroup)
        ]


def _parse(line: str) -> tuple[str, bool, bool, bool] | None:
    """A rule's expression, and whether it is negated, anchored to its folder, and for folders only."""
    trimmed = line.rstrip(" ")
    line = line[: len(trimmed) + 1] if trimmed.endswith("\\") else trimmed
    negated, folders_only = line.startswith("!"), line.endswith("/")
    glob = line.removeprefix("!").removesuffix("/")
    if not glob or line.startswith("#"):
        return None
    # Each `**` that is followed by more can cost a pass over the path.
    parts = re.sub(r"(?:^|(?<=/))(\*\*+/)+", "**/", glob.removeprefix("/")).split("/")
    if len(parts) == 2 and parts[0] == "**":
        return _name(parts[1]), negated, False, folders_only
    *folders, last = parts
    pattern = "".join("(?:[^/]+/)*" if part == "**" else f"{_name(part)}/" for part in folders)
    return pattern + (".+" if re.fullmatch(r"\*\*+", last) else _name(last)), negated, "/" in glob, folders_only


def _name(glob: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(glob):
        if token[0] == "*":
            runs.append("")
        elif token[0] == "[" and len(token) > 1:
            members = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], ""), token[1:])
            runs[-1] += "(?!/)" + fnmatch.translate("[" + re.sub(r"^\^", "!", members))[4:-3]
        else:
            runs[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    # Taking the first place for each middle run keeps a rule with many stars from backtracking without end.
    return runs[0] + "".join(f"(?>[^/]*?{run})" for run in runs[1:-1]) + (f"[^/]*{runs[-1]}" if runs[1:] else "")
