"""The user's hooks."""
