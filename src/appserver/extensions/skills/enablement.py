"""The `[[skills.config]]` rules, which turn skills off by name or path."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal, NamedTuple

from appserver.extensions.documents import Json, listed, table, trimmed
from appserver.protocol.errors import INVALID_PARAMS, RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.extensions.skills.skill import Skill
    from appserver.runtime.app import App

Selector = tuple[Literal["name", "path"], str]


class Rule(NamedTuple):
    selector: Selector
    enabled: bool


def selector(entry: object) -> Selector | None:
    name, path = trimmed(table(entry).get("name")), trimmed(table(entry).get("path"))
    if path and not name and "\0" not in path:
        return "path", os.path.realpath(os.path.expanduser(path))
    return ("name", name) if name and not path else None


def rules(config: Config) -> list[Rule]:
    """A repository has no say in which of the user's skills are on."""
    layers = (layer for layer in config.layers if layer.source["type"] in ("user", "sessionFlags"))
    entries = (entry for layer in layers for entry in listed(table(layer.values.get("skills")).get("config")))
    return [Rule(chosen, entry.get("enabled") is not False) for entry in entries if (chosen := selector(entry))]


async def set_enabled(app: App, entry: Json, enabled: bool) -> None:
    """`entry` holds a `name` or a `path`."""
    from appserver.config.edit import Edit, edit_config

    if not (chosen := selector(entry)):
        raise RpcError("skills/config/write requires exactly one of path or name", INVALID_PARAMS)

    def edits(values: Json) -> list[Edit]:
        kept = [each for each in listed(table(values.get("skills")).get("config")) if selector(each) != chosen]
        # A skill is on by default, but a rule of the other kind may be turning it off.
        if not enabled or any(chosen[0] not in table(each) for each in kept):
            kept.append({chosen[0]: chosen[1], "enabled": enabled})
        return [Edit(("skills", "config"), kept or None)]

    await edit_config(app, edits)


def apply(skills: list[Skill], given: list[Rule]) -> list[Skill]:
    """The last rule that names a skill decides."""
    verdicts = {rule.selector: (index, rule.enabled) for index, rule in enumerate(given)}

    def judge(skill: Skill) -> Skill:
        by_name = verdicts.get(("name", skill.view["name"]), (-1, True))
        _, enabled = max(by_name, verdicts.get(("path", skill.view["path"]), (-1, True)))
        return skill if enabled else skill._replace(view={**skill.view, "enabled": False})

    return list(map(judge, skills)) if verdicts else skills
