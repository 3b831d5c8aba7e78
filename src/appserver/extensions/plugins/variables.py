"""The names by which a plugin's hooks and servers refer to its folders."""

from __future__ import annotations

from collections.abc import Mapping


def variables_of(root: str, data_root: str) -> dict[str, str]:
    own = {"PLUGIN_ROOT": root, "PLUGIN_DATA": data_root}
    return own | {f"CLAUDE_{name}": folder for name, folder in own.items()}


def expanded(text: str, variables: Mapping[str, str]) -> str:
    for name, value in variables.items():
        text = text.replace(f"${{{name}}}", value)
    return text
