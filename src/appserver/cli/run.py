"""`run`: one turn, as a client in the terminal."""

from typing import Annotated, Literal

import typer

from appserver.cli.serve import Script
from appserver.cli.sparing import Command


def register(root: typer.Typer) -> None:
    root.command(cls=Command)(run)


def run(
    context: typer.Context,
    prompt: Annotated[str, typer.Argument(help="What to ask for, or - to read it from stdin.")],
    model: Annotated[str | None, typer.Option("--model", "-m", help="The model to use.")] = None,
    cd: Annotated[str, typer.Option("--cd", "-C", metavar="DIR", help="The folder to work in.")] = ".",
    sandbox: Annotated[
        Literal["read-only", "workspace-write", "danger-full-access"] | None,
        typer.Option("--sandbox", "-s", help="What commands may do without approval."),
    ] = None,
    ask_for_approval: Annotated[
        Literal["untrusted", "on-request", "never"] | None,
        typer.Option("--ask-for-approval", "-a", help="When to ask."),
    ] = None,
    resume: Annotated[str | None, typer.Option(metavar="THREAD", help="Go on with a stored thread.")] = None,
    script: Script = None,
) -> None:
    """Run one turn in the terminal. The answer goes to stdout, and everything else to stderr."""
    import os
    import sys

    import uvloop

    from appserver.client.terminal import run_in_terminal
    from appserver.launch import with_script

    text = (sys.stdin.buffer.read() if prompt == "-" else os.fsencode(prompt)).decode("utf-8-sig", "replace")
    if not text.strip():
        raise typer.BadParameter("the prompt is empty")
    if not os.path.isdir(cd):
        raise typer.BadParameter(f"{cd} is not a folder", param_hint="--cd")
    cwd = None if resume and cd == "." else os.path.abspath(cd)
    params = {"cwd": cwd, "model": model, "sandbox": sandbox, "approvalPolicy": ask_for_approval}

    async def work() -> int:
        async with with_script(context.obj, script) as config:
            return await run_in_terminal(text, config, resume, params)

    raise typer.Exit(uvloop.run(work()))
