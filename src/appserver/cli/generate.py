"""`generate-json-schema` and `generate-ts`."""

from __future__ import annotations

import os
import subprocess
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from appserver.export.editions import Defined

Out = Annotated[str, typer.Option("--out", "-o", metavar="DIR", help="The folder to write into.")]
Experimental = Annotated[bool, typer.Option("--experimental", help="Include experimental methods and fields.")]


def register(group: typer.Typer) -> None:
    group.command()(generate_json_schema)
    group.command()(generate_ts)


def generate_json_schema(out: Out, experimental: Experimental = False) -> None:
    """Write the protocol as JSON Schema."""
    from appserver.export import json_schema

    _write(out, json_schema.files(_defined("json", experimental)))


def generate_ts(
    out: Out,
    experimental: Experimental = False,
    prettier: Annotated[
        str | None, typer.Option("--prettier", "-p", metavar="PROGRAM", help="Format the files with this Prettier.")
    ] = None,
) -> None:
    """Write the protocol as TypeScript."""
    from appserver.export import typescript

    paths = _write(out, typescript.files(_defined("ts", experimental)))
    if prettier and (code := subprocess.call([prettier, "--write", "--log-level", "warn", *paths])):
        raise typer.Exit(code)


def _defined(language: Literal["json", "ts"], experimental: bool) -> Defined:
    from appserver.export.editions import Edition, stored
    from appserver.runtime.additions import Additions

    if not (Additions.of_program and Additions.of_program.methods):
        return stored(Edition(language, experimental))
    from appserver.export.declarations import declarations
    from appserver.export.messages import defined

    return defined(declarations(), Edition(language, experimental))


def _write(out: str, files: dict[str, bytes]) -> list[str]:
    out = os.path.abspath(out)
    for folder in {name.rpartition("/")[0] for name in files}:
        os.makedirs(f"{out}/{folder}", exist_ok=True)
    for name, content in files.items():
        with open(f"{out}/{name}", "wb") as file:
            file.write(content)
    return [f"{out}/{name}" for name in files]
