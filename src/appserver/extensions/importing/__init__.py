"""Imports what the user has set up for Claude Code. Nothing that exists is overwritten."""
