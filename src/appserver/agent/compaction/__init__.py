"""Replacing a long context with a summary of it."""
