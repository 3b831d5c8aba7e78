"""Files, processes, the sandbox, search and git."""
