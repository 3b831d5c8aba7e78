"""`generate-json-schema` and `generate-ts`."""

import subprocess
from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write into.")]
Experimental = Annotated[bool, typer.Option("--experimental", help="Include experimental methods and fields.")]


def register(root: typer.Typer, app_server: typer.Typer) -> None:
    for group in (root, app_server):
        group.command("generate-json-schema")(generate_json_schema)
        group.command("generate-ts")(generate_ts)


def generate_json_schema(out: Out, experimental: Experimental = False) -> None:
    """Write the protocol as JSON Schema."""
    from appserver.export import json_schema
    from appserver.export.declarations import declarations

    _write(out, json_schema.files(declarations(), experimental))


def generate_ts(
    out: Out,
    experimental: Experimental = False,
    prettier: Annotated[
        Path | None, typer.Option("--prettier", "-p", metavar="PROGRAM", help="Format the files with this Prettier.")
    ] = None,
) -> None:
    """Write the protocol as TypeScript."""
    from appserver.export import typescript
    from appserver.export.declarations import declarations

    paths = _write(out, typescript.files(declarations(), experimental))
    if prettier and (code := subprocess.call([prettier, "--write", "--log-level", "warn", *paths])):
        raise typer.Exit(code)


def _write(out: Path, files: dict[str, bytes]) -> list[Path]:
    paths = {out.absolute() / name: content for name, content in files.items()}
    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
    for path, content in paths.items():
        path.write_bytes(content)
    return list(paths)
