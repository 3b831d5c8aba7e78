"""One skill: its SKILL.md, and the optional agents/openai.yaml beside it."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.extensions import frontmatter
from appserver.extensions.documents import Json, listed, read_text, string, strings, table
from appserver.runtime import log

if TYPE_CHECKING:
    from appserver.protocol.skills import SkillInterface, SkillMetadata, SkillScope

SKILL_FILE = "SKILL.md"
EXTRAS_FILE = "agents/openai.yaml"
MAX_NAME_CHARS = 64


class SkillRoot(NamedTuple):
    path: str
    scope: SkillScope
    plugin_id: str | None = None
    namespace: str | None = None
    # No link may lead a plugin's skills out of here.
    plugin_root: str | None = None


class Skill(NamedTuple):
    view: SkillMetadata
    # False for a skill that only the user may call up.
    advertised: bool


def read_skill(path: str, root: SkillRoot, namespace: str | None, has_extras: bool) -> Skill | None:
    """None for a skill that is meant for another product. Raises OSError or ValueError."""
    header, _ = frontmatter.split(read_text(path))
    if header is None:
        raise ValueError("missing YAML frontmatter delimited by ---")
    folder = path.rpartition("/")[0]
    name = _line(header.get("name")) or os.path.basename(folder)
    if len(name) > MAX_NAME_CHARS:
        raise ValueError(f"invalid name: exceeds maximum length of {MAX_NAME_CHARS} characters")
    if not (description := _line(header.get("description"))):
        raise ValueError("missing field `description`")
    view: SkillMetadata = {
        "name": f"{namespace}:{name}" if namespace else name,
        "description": description,
        "path": path,
        "scope": root.scope,
        "enabled": True,
        "pluginId": root.plugin_id,
    }
    if short := _line(table(header.get("metadata")).get("short-description")):
        view["shortDescription"] = short
    if not has_extras:
        return Skill(view, True)
    extras = _read_extras(f"{folder}/{EXTRAS_FILE}")
    if interface := _interface(table(extras.get("interface")), folder, root.plugin_root):
        view["interface"] = interface
    if tools := _tools(listed(table(extras.get("dependencies")).get("tools"))):
        view["dependencies"] = {"tools": tools}
    policy = table(extras.get("policy"))
    if "codex" not in [product.lower() for product in strings(policy.get("products")) or ["codex"]]:
        return None
    return Skill(view, str(policy.get("allow_implicit_invocation")).lower() != "false")


def _line(value: object) -> str | None:
    return " ".join(value.split()) or None if isinstance(value, str) else None


def _read_extras(path: str) -> Json:
    try:
        return frontmatter.parse_yaml(read_text(path))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        log.warning("ignoring a skill's metadata", path=path, error=str(error))
        return {}


def _interface(given: Json, folder: str, plugin_root: str | None) -> SkillInterface | None:
    def icon(field: str) -> str | None:
        path = os.path.normpath(os.path.join(folder, string(given.get(field)) or ""))
        return path if path.startswith((f"{folder}/assets/", f"{plugin_root or folder}/assets/")) else None

    color = _line(given.get("brand_color")) or ""
    interface: SkillInterface = {
        "displayName": _line(given.get("display_name")),
        "shortDescription": _line(given.get("short_description")),
        "iconSmall": icon("icon_small"),
        "iconLarge": icon("icon_large"),
        "iconSmallUrl": None,
        "iconLargeUrl": None,
        "brandColor": color if re.fullmatch("#[0-9a-fA-F]{6}", color) else None,
        "defaultPrompt": _line(given.get("default_prompt")),
    }
    return interface if any(interface.values()) else None


def _tools(given: list[Any]) -> list[Any]:
    fields = ("type", "value", "description", "transport", "command", "url")
    tools = [{field: value for field in fields if (value := _line(table(tool).get(field)))} for tool in given]
    return [tool for tool in tools if "type" in tool and "value" in tool]
