"""Which folder each shared plugin is edited in. Codex reads the same file."""

from __future__ import annotations

import os

import orjson

from appserver.extensions.documents import read_object, table
from appserver.runtime.files import locked, write_atomically

_FILE = ".tmp/plugin-share-local-paths-v1.json"
_KEY = "localPluginPathsByRemotePluginId"


def shared_paths(home: str) -> dict[str, str]:
    try:
        paths = table(read_object(f"{home}/{_FILE}").get(_KEY))
    except (OSError, ValueError):
        return {}
    return {remote_id: path for remote_id, path in paths.items() if isinstance(path, str)}


def set_shared_path(home: str, remote_id: str, path: str | None) -> None:
    """Blocks."""
    with locked(f"{home}/appserver/plugin-shares.lock"):
        paths = {key: value for key, value in {**shared_paths(home), remote_id: path}.items() if value}
        os.makedirs(f"{home}/.tmp", exist_ok=True)
        write_atomically(f"{home}/{_FILE}", orjson.dumps({_KEY: paths}, option=orjson.OPT_INDENT_2))
