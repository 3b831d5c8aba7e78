"""A coding agent server that speaks the Codex app-server protocol."""
