"""Fuzzy search for files by name."""
