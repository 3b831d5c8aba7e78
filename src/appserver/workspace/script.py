"""Reads a shell script far enough to judge it and to describe it. No I/O."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from appserver.workspace.shells import POSIX_SHELLS

if TYPE_CHECKING:
    from appserver.protocol.items import CommandAction

_TOKEN = re.compile(
    r"""(?P<space>[ \t]+)|(?P<joint>&&|\|\||[;|\n])|(?P<bare>[\w@%+=:,./-]+)|'(?P<single>[^']*)'"""
    r"""|"(?P<double>[^"\\$`]*)"|"(?P<expanding>(?:[^"\\]|\\.)*+)"|(?P<opening>\$\(|[&()`]|[{}](?=\s|$))"""
    r"""|<<-?[ \t]*['"\\]?(?P<document>[A-Za-z_][\w-]*)['"]?|\\(?P<escaped>.)|(?P<other><<<|.)""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+\+?=")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "for", "do", "done", "case", "esac", "time", "!"}
_WRAPPERS = {"sudo", "doas", "env", "command", "builtin", "exec", "nohup", "nice", "xargs", "timeout"}
_MAX_NESTING = 8
_READERS = {"cat", "head", "tail", "nl", "less", "more", "bat"}
_FILTERS = {"head", "tail", "wc", "sort", "uniq", "cut", "tr", "nl", "sed", "column"}
_TAKE_A_VALUE = {"-g", "--glob", "-t", "--type", "-m", "-A", "-B", "-C", "--include", "--exclude"}


def _split(script: str) -> tuple[list[list[str]], list[str], bool]:
    """The commands, the texts that may hold more of them, and whether every word is literal."""
    commands: list[list[str]] = [[]]
    nested: list[str] = []
    # The word that ends each here-document of this line, and the command that reads it.
    documents: list[tuple[str, list[str]]] = []
    literal, in_word, position = True, False, 0
    while token := _TOKEN.match(script, position):
        kind, position = token.lastgroup or "", token.end()
        text = token[kind]
        literal &= kind in ("space", "joint", "bare", "single", "double")
        # In zsh, a word that begins so names a program's path.
        literal &= in_word or kind != "bare" or not text.startswith("=")
        if kind in ("joint", "opening"):
            commands.append([])
            while text == "\n" and documents:
                delimiter, reader = documents.pop(0)
                end = re.compile(rf"^\t*{re.escape(delimiter)}$|\Z", re.MULTILINE).search(script, position)
                assert end
                if reader and os.path.basename(reader[0]) in POSIX_SHELLS:
                    nested.append(script[position : end.start()])
                position = end.end()
        elif kind == "document":
            documents.append((text, commands[-1]))
        elif kind == "escaped" and text == "\n":
            continue
        elif kind == "other" and text == "#" and not in_word:
            position = line_end if (line_end := script.find("\n", position)) >= 0 else len(script)
        elif kind != "space":
            if kind == "expanding" and (start := re.search(r"\$\(|`", text)):
                nested.append(text[start.start() :])
            if in_word:
                commands[-1][-1] += text
            else:
                commands[-1].append(text)
        in_word = kind not in ("space", "joint", "opening", "document")
    return [words for words in commands if words], nested, literal


def plain_commands(script: str) -> list[list[str]] | None:
    """The commands of a script that is only literal words joined by `&&`, `||`, `;` and `|`. Otherwise None."""
    commands, _, literal = _split(script)
    simple = all(words[0] not in _KEYWORDS and not _ASSIGNMENT.match(words[0]) for words in commands)
    return commands if commands and literal and simple else None


def possible_commands(script: str, depth: int = 0) -> Iterator[list[str]]:
    """What any script appears to run. Good for refusing one, and never for allowing it."""
    commands, nested, _ = _split(script)
    for words in commands:
        wrapped = False
        for start, word in enumerate(words[:32]):
            if word in _KEYWORDS or _ASSIGNMENT.match(word) or (wrapped and (word[:1] == "-" or word[:1].isdigit())):
                continue
            yield words[start:]
            name = os.path.basename(word)
            if name in POSIX_SHELLS or name == "eval":
                nested += (each for each in words[start + 1 :] if " " in each)
            if not (wrapped := name in _WRAPPERS):
                break
    if depth < _MAX_NESTING:
        for inner in nested:
            yield from possible_commands(inner, depth + 1)


def is_forced_removal(words: list[str]) -> bool:
    flags = (word for word in words[1:] if word.startswith("-"))
    return os.path.basename(words[0]) == "rm" and any(f == "--force" or (f[:2] != "--" and "f" in f) for f in flags)


def actions(script: str, cwd: str) -> list[CommandAction]:
    """What clients show in place of the command, when it only reads, lists and searches."""
    unknown: list[CommandAction] = [{"type": "unknown", "command": script}]
    found: list[CommandAction] = []
    for words in plain_commands(script) or ():
        if words[0] == "cd" and len(words) == 2:
            cwd = os.path.join(cwd, words[1])
        elif action := _action(words, cwd):
            found.append(action)
        elif not (found and words[0] in _FILTERS and all(re.fullmatch(r"-[^io]*|[\d,+]+p?", w) for w in words[1:])):
            return unknown
    return found or unknown


def _action(words: list[str], cwd: str) -> CommandAction | None:
    name = words[0]
    valued = {"-n", "-c"} if name in ("head", "tail") else _TAKE_A_VALUE if name in ("rg", "grep") else ()
    operands = [word for before, word in pairwise(words) if not word.startswith("-") and before not in valued]
    prints_lines = name == "sed" and len(words) == 4 and words[1] == "-n" and re.fullmatch(r"\d+(,\d+)?p", words[2])
    if (name in _READERS and len(operands) == 1) or prints_lines:
        path = os.path.normpath(os.path.join(cwd, operands[-1] if operands else ""))
        return {"type": "read", "command": shlex.join(words), "name": os.path.basename(path), "path": path}
    if name in ("ls", "tree") or (name == "rg" and "--files" in words):
        return {"type": "listFiles", "command": shlex.join(words), "path": next(iter(operands), None)}
    if name in ("rg", "grep") and operands:
        return {
            "type": "search",
            "command": shlex.join(words),
            "query": operands[0],
            "path": next(iter(operands[1:]), None),
        }
    return None
