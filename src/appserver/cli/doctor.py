"""`doctor`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from appserver.cli.running import with_app
from appserver.cli.sparing import Command

if TYPE_CHECKING:
    from appserver.runtime.app import App


def register(root: typer.Typer) -> None:
    root.command(cls=Command)(doctor)


def doctor(
    context: typer.Context, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Check the configuration, the credentials, the provider and the sandbox. Exits with 1 if a check fails."""
    import json

    from appserver.diagnosis.doctor import Finding, examine

    async def report(app: App) -> list[Finding]:
        findings = []
        async for finding in examine(app):
            findings.append(finding)
            if not as_json:
                remedy = f"\n{'':21}{finding.remedy}" if finding.remedy else ""
                print(f"{finding.status:<9}{finding.check:<12}{finding.detail}{remedy}", flush=True)
        return findings

    findings = with_app(context, report)
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings], indent=2))
    raise typer.Exit(1 if any(finding.status == "failed" for finding in findings) else 0)
