"""Times appserver beside Codex. Run it with `make bench`."""
