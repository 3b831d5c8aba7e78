"""Where changes to files come from. `workspace/watch.py` says what they mean."""
