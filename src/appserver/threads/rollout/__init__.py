"""Rollouts: the append-only files, in Codex's format, that are the truth about a thread."""
