"""A command line, wrapped so that it runs within limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


class Enclosure:
    """This base sets no limits."""

    # Whether all that the command starts is sure to end with it.
    contained = False

    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self.argv = list(argv)
        self.env = env
        self.descriptors: list[int] = []
        self.placeholders: list[str] = []

    async def aclose(self) -> bool:
        """Cleans up after the command has ended. False when the enclosure failed before it could run the command."""
        return True
