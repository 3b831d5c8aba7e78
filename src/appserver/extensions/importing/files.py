"""Instructions, skills, commands, subagents and hooks: each becomes a new file or folder."""

from __future__ import annotations

import asyncio
import os
from functools import partial
from operator import attrgetter

import orjson
import tomli_w

from appserver.extensions import frontmatter
from appserver.extensions.commands import command_skills
from appserver.extensions.documents import Json, listed, read_text, table, trimmed
from appserver.extensions.hooks.hook import EVENTS
from appserver.extensions.importing.creating import create, is_free
from appserver.extensions.importing.place import Creation, Place, Plan, Step
from appserver.extensions.trees import copy_tree
from appserver.protocol.errors import RpcError
from appserver.runtime.files import write_atomically

_PROJECT_DIR = 'export CLAUDE_PROJECT_DIR="$(git rev-parse --show-toplevel 2>/dev/null || pwd)"; '
_HANDLER_KEYS = {"type", "command", "timeout", "statusMessage", "async"}
_EFFORTS = {"low": "low", "medium": "medium", "high": "high", "xhigh": "xhigh", "max": "xhigh"}
_SANDBOXES = {"acceptEdits": "workspace-write", "readOnly": "read-only", "plan": "read-only"}


def _entries(place: Place, folder: str, target: str | None = None) -> list[os.DirEntry[str]]:
    """By name, without those that `target` has already."""
    if not os.path.isdir(folder):
        return []
    taken = set(os.listdir(target) if target and os.path.isdir(target) else ())
    with os.scandir(folder) as listing:
        entries = sorted((each for each in listing if each.name not in taken), key=attrgetter("name"))
    return [each for each in entries if each.name[0] != "." and each.name.isprintable() and place.holds(each.path)]


def _file(name: str, target: str, text: str) -> Creation:
    return Creation(name, target, partial(_write, text))


def _write(text: str, path: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _write_skill(text: str, folder: str) -> None:
    os.mkdir(folder)
    _write(text, f"{folder}/SKILL.md")


def instructions(place: Place) -> Plan:
    target = f"{place.repository or place.codex}/AGENTS.md"
    sources = [f"{folder}/CLAUDE.md" for folder in (place.repository, place.claude) if folder and is_free(target)]
    for source in (path for path in sources if os.path.isfile(path) and place.holds(path)):
        try:
            text = read_text(source)
        except ValueError as error:
            raise RpcError(f"cannot read {source}: {error}") from None
        if text.strip():
            return Plan(f"Migrate {source} to {target}", [Step(source, _file(target, target, text))])
    return Plan("", [])


def skills(place: Place) -> Plan:
    folder = f"{place.claude}/skills"
    steps = [
        Step(name := each.name, Creation(name, f"{place.skills}/{name}", partial(copy_tree, each.path)), {"name": name})
        for each in _entries(place, folder, place.skills)
        if (os.path.isdir(each) if each.is_symlink() else each.is_dir())
    ]
    return Plan(f"Migrate skills from {folder} to {place.skills}", steps)


def commands(place: Place) -> Plan:
    folder = f"{place.claude}/commands"
    steps = [
        Step(name, Creation(name, f"{place.skills}/{name}", partial(_write_skill, text)), {"name": name})
        for name, text in command_skills(filter(place.holds, [folder]), need_description=False).items()
        if not os.path.lexists(f"{place.skills}/{name}")
    ]
    return Plan(f"Migrate commands from {folder} to {place.skills}", steps)


def subagents(place: Place) -> Plan:
    folder, steps = f"{place.claude}/agents", []
    for file in (each.name for each in _entries(place, folder)):
        target = f"{place.codex}/agents/{file.removesuffix('.md')}.toml"
        if file.endswith(".md") and not os.path.lexists(target) and (agent := _agent(f"{folder}/{file}")):
            name = agent["name"]
            steps.append(Step(name, _file(name, target, tomli_w.dumps(agent)), {"name": name}))
    return Plan(f"Migrate subagents from {folder} to {place.codex}/agents", steps)


def _agent(path: str) -> Json | None:
    try:
        header, body = frontmatter.split(read_text(path))
    except (OSError, ValueError):
        return None
    given = {key: trimmed(value) or "" for key, value in table(header).items()}
    agent = {key: given.get(key) for key in ("name", "description")} | {"developer_instructions": body.strip()}
    optional = {
        "model_reasoning_effort": _EFFORTS.get(given.get("effort", "")),
        "sandbox_mode": _SANDBOXES.get(given.get("permissionMode", "")),
    }
    return agent | {key: value for key, value in optional.items() if value} if all(agent.values()) else None


def hooks(place: Place) -> Plan:
    """They stay untrusted until the user says otherwise, and their scripts stay where they are."""
    target, events = f"{place.codex}/hooks.json", {}
    if is_free(target) and not place.settings.get("disableAllHooks"):
        declared = table(place.shareable_settings.get("hooks"))
        groups = {event: list(filter(None, map(_group, listed(declared.get(event))))) for event in EVENTS}
        events = {event: found for event, found in groups.items() if found}
    added: Json = {}

    async def add(event: str) -> str:
        text = orjson.dumps({"hooks": {**added, event: events[event]}}, option=orjson.OPT_INDENT_2) + b"\n"
        # After the first event, the file is the one that this import made.
        if added:
            await asyncio.to_thread(write_atomically, target, text)
        else:
            [outcome] = await asyncio.to_thread(create, place, [_file(event, target, text.decode())])
            if isinstance(outcome, Exception):
                raise outcome
        added[event] = events[event]
        return event

    return Plan(
        f"Migrate hooks from {place.claude} to {target}", [Step(e, partial(add, e), {"name": e}) for e in events]
    )


def _group(given: object) -> Json | None:
    """Without the hooks that have a condition or a kind that we lack, since they would run when they should not."""
    handlers = []
    for handler in map(table, listed(table(given).get("hooks"))):
        command = trimmed(handler.get("command"))
        if command and handler.get("type", "command") == "command" and handler.keys() <= _HANDLER_KEYS:
            prefix = _PROJECT_DIR if "CLAUDE_PROJECT_DIR" in command else ""
            handlers.append({**handler, "type": "command", "command": prefix + command})
    return {**table(given), "hooks": handlers} if handlers and table(given).keys() <= {"matcher", "hooks"} else None
