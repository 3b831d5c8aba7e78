"""Where Codex's files are. Commands that need no app ask here, which loads nothing."""

import os


def default_home() -> str:
    return os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
