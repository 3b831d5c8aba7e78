"""Prompts, kept as Markdown beside this file."""

import os
from functools import cache


@cache
def prompt(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), f"{name}.md"), encoding="utf-8") as file:
        return file.read().strip()
