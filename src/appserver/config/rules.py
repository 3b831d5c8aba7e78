"""Command rules: the `rules/*.rules` files of the system, the user and trusted projects, and those of requirements."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.config.store import SYSTEM_FOLDER
from appserver.runtime.files import Stamp, locked, make_private_dirs, open_regular, stamp, write_atomically

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

# From the most lenient to the strictest.
DECISIONS = ("allow", "prompt", "forbidden")
MAX_FILE_BYTES = 4 << 20
_UTF_16 = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
_SYSTEM_FOLDERS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")


class Rule(NamedTuple):
    # The choices for each of a command's first words.
    pattern: tuple[frozenset[str], ...]
    decision: str
    justification: str | None = None

    def covers(self, words: Sequence[str]) -> bool:
        return len(words) >= len(self.pattern) and all(map(frozenset.__contains__, self.pattern, words))


class Rules(NamedTuple):
    rules: list[Rule]
    # The paths at which a program may stand for its bare name.
    programs: dict[str, list[str]]
    # Why a file could not be read. It may have forbidden anything.
    problem: str | None = None

    def matching(self, words: Sequence[str]) -> list[Rule]:
        folder, name = os.path.split(words[0])
        # Any file called `git` is refused as git is, but only the real one is trusted as git is.
        genuine = words[0] in self.programs[name] if name in self.programs else folder in _SYSTEM_FOLDERS
        bare = [name, *words[1:]]
        return [
            rule
            for rule in self.rules
            if rule.covers(words) or (folder and (genuine or rule.decision != "allow") and rule.covers(bare))
        ]


class RuleStore:
    def __init__(self, app: App) -> None:
        self._home = app.home
        self._parsed: dict[str, tuple[Stamp, Rules]] = {}
        self._parsing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def load(self, config: Config) -> Rules:
        try:
            folders = (SYSTEM_FOLDER, self._home, *config.project_dirs)
            files = [await self._file(path) for folder in folders for path in _files(folder)]
        except OSError as error:
            files = [Rules([], {}, f"{error.filename}: {error.strerror}")]
        if required := config.requirements.get("rules"):
            files.append(_required(required, config.requirements.path))
        return Rules(
            [rule for file in files for rule in file.rules],
            {name: paths for file in files for name, paths in file.programs.items()},
            next((file.problem for file in files if file.problem), None),
        )

    async def _file(self, path: str) -> Rules:
        async with self._parsing[path]:
            current = stamp(path)
            if path not in self._parsed or self._parsed[path][0] != current:
                self._parsed[path] = current, await asyncio.to_thread(_read, path)
        return self._parsed[path][1]

    def allow(self, prefix: Sequence[str]) -> None:
        """Adds a rule to the user's default file, in the form that Codex writes. Blocks."""
        path = os.path.join(self._home, "rules", "default.rules")
        words = b", ".join(map(orjson.dumps, prefix)).decode()
        line = f'prefix_rule(pattern=[{words}], decision="allow")'
        make_private_dirs(os.path.dirname(path))
        with locked(os.path.join(self._home, "appserver", "rules.lock")):
            with open(path, "a+b") as file:
                file.seek(0)
                old = file.read()
            encoding = _UTF_16.get(old[:2], "utf-8")
            if line not in (text := old.decode(encoding, "replace")).splitlines():
                ending = "\r\n" if "\r\n" in text else "\n"
                gap = ending if text and not text.endswith("\n") else ""
                write_atomically(path, old + (gap + line + ending).encode(encoding))


def _required(table: Any, path: str) -> Rules:
    """An administrator's rules can only restrict."""
    try:
        rules = [
            Rule(
                tuple(frozenset(word.get("any_of") or [word["token"]]) for word in rule["pattern"]),
                rule["decision"],
                rule.get("justification"),
            )
            for rule in table["prefix_rules"]
        ]
        if all(rule.pattern and rule.decision in DECISIONS[1:] for rule in rules):
            return Rules(rules, {})
    except (AttributeError, KeyError, TypeError):
        pass
    return Rules([], {}, f"{path}: each of `rules.prefix_rules` needs a `pattern`, and `prompt` or `forbidden`")


def _files(config_folder: str) -> list[str]:
    folder = os.path.join(config_folder, "rules")
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else ()
    # Editors and archivers leave hidden files beside the real ones.
    paths = (os.path.join(folder, name) for name in names if name.endswith(".rules") and not name.startswith("."))
    # A link that leads nowhere is kept, so that the loss of its rules is reported.
    return [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]


def _read(path: str) -> Rules:
    from appserver.config.rule_syntax import RulesError, parse

    try:
        with open(path, "rb", opener=open_regular) as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            return Rules([], {}, f"{path}: larger than {MAX_FILE_BYTES >> 20} MiB")
        return parse(data.decode(_UTF_16.get(data[:2], "utf-8")).removeprefix("\ufeff"))
    except RulesError as error:
        return Rules([], {}, f"{path}:{error}")
    except (OSError, UnicodeError) as error:
        return Rules([], {}, f"{path}: {error}")
