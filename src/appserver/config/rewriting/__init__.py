"""The parts of `config/rewrite.py`."""
