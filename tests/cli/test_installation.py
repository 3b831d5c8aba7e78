"""The project runs outside its checkout. Dependencies come from the running environment, to keep this quick."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from appserver.testing import respond, shell

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.differs("our package")
@pytest.mark.timeout(300)
@pytest.mark.parametrize("source", ["wheel", "git URL"])
async def test_an_installed_copy_runs_a_turn(rig, model, source):
    def run(*command):
        subprocess.run(command, cwd=rig.root, check=True, timeout=200)

    copy, venv = rig.root / "copy", rig.root / "venv"
    shutil.copytree(CHECKOUT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    run(sys.executable, "-m", "venv", venv)
    if source == "wheel":
        run(venv / "bin/pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", copy)
        (package,) = (rig.root / "dist").iterdir()
    else:
        run("git", "-C", copy, "init", "--quiet")
        run("git", "-C", copy, "add", ".")
        run("git", "-C", copy, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "all")
        package = f"git+{copy.as_uri()}"
    run(venv / "bin/pip", "install", "--quiet", "--no-deps", package)
    shutil.rmtree(copy)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    server = await rig.start(command=[os.fspath(venv / "bin/appserver")])
    model.will(respond(shell("echo installed")))
    turn = await server.turn(await server.thread())
    assert [item["aggregatedOutput"] for item in turn["items"] if item["type"] == "commandExecution"] == ["installed\n"]
    run(venv / "bin/appserver", "generate-ts", "--out", "types")
    assert (rig.root / "types/v2/Thread.ts").exists()
