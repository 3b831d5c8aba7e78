"""The names by which a plugin's hooks and servers refer to its folders."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.extensions.plugins.active import ActivePlugin


def variables_of(plugin: ActivePlugin) -> dict[str, str]:
    own = {"PLUGIN_ROOT": plugin.root, "PLUGIN_DATA": plugin.data_root}
    return own | {f"CLAUDE_{name}": folder for name, folder in own.items()}


def expanded(text: str, variables: Mapping[str, str]) -> str:
    for name, value in variables.items():
        text = text.replace(f"${{{name}}}", value)
    return text
