"""`trace`: reading what `--trace` recorded."""

import sys
from typing import Annotated

import typer


def register(root: typer.Typer) -> None:
    root.command()(trace)


def trace(
    file: Annotated[str, typer.Argument(help="A file that --trace wrote.")],
    full: Annotated[bool, typer.Option("--full", help="Do not shorten messages.")] = False,
) -> None:
    """Show a recorded wire as a timeline, with latencies."""
    from appserver.client.transcript import printable
    from appserver.rpc.trace.timeline import timeline

    with open(file, "rb") as lines:
        for row in timeline(lines, None if full else 100):
            print(printable(row, sys.stdout))
