"""What an embedding program has added."""

from __future__ import annotations

from typing import Any, ClassVar


class Additions:
    """By name. Higher layers give the values their types."""

    # Those of the program whose command line this process runs.
    of_program: ClassVar[Additions | None] = None

    def __init__(self) -> None:
        self.methods: dict[str, Any] = {}
        self.tools: dict[str, Any] = {}
        self.providers: dict[str, Any] = {}
