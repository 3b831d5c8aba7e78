"""Codex's configuration files."""
