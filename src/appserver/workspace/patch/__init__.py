"""The `apply_patch` format: reading it, working out its result, and writing that whole or not at all."""
