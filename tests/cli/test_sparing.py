from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from appserver.cli.sparing import Command


@pytest.mark.parametrize("source", [{"envvar": "COLOUR"}, {"prompt": True}, {"callback": lambda value: "red"}], ids=min)
def test_an_absent_option_keeps_its_other_source(source):
    program = typer.Typer(add_completion=False)

    @program.command(cls=Command)
    def show(colour: Annotated[str, typer.Option(**source)] = "none"):
        print(f"<{colour}>")

    assert "<red>" in CliRunner().invoke(program, [], input="red\n", env={"COLOUR": "red"}).output
