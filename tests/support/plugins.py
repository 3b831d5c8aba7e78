"""Builds skills, plugins and marketplaces on disk."""

import asyncio
import json
import subprocess
from typing import NamedTuple

import pytest

from support.reference import CODEX, REFERENCE

MARKETPLACE_FILE = ".agents/plugins/marketplace.json"
MANIFEST = ".codex-plugin/plugin.json"
HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.fixture(autouse=True)
async def plugins_on(rig):
    """The rig's dead proxy keeps the reference from syncing its public catalogue."""
    if tuple(rig.command) == REFERENCE:
        rig.command = (CODEX,)
    rig.configure(tables="[skills.bundled]\nenabled = false")


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    return root


def skill(name, description="Does a thing."):
    return f"---\nname: {name}\ndescription: {description}\n---\nThe body of {name}.\n"


def plugin_files(name, version="1.0.0", skills=("greet",), **more):
    manifest = {"name": name, "version": version, "description": f"About {name}", **more}
    return {MANIFEST: manifest, **{f"skills/{each}/SKILL.md": skill(each) for each in skills}}


def marketplace(root, *entries, name="shop"):
    """An entry that is only a name gets a plugin of its own. Gives the file's path."""
    for entry in entries:
        if isinstance(entry, str):
            write(root / "plugins" / entry, plugin_files(entry))
    plugins = [{"name": e, "source": f"./plugins/{e}"} if isinstance(e, str) else e for e in entries]
    return str(write(root, {MARKETPLACE_FILE: {"name": name, "plugins": plugins}}) / MARKETPLACE_FILE)


def git(root, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout.strip()


def commit(root):
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "change")
    return git(root, "rev-parse", "HEAD")


def publish(rig, root):
    """A URL that the user's git settings lead to the repository at `root`."""
    url = f"https://git.example/{root.name}.git"
    with (rig.user / ".gitconfig").open("a") as file:
        file.write(f'[url "file://{root}"]\ninsteadOf = {url}\n')
    return url


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


async def run(rig, *command, env=None):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, command), cwd=rig.cwd, env=rig.env | (env or {}), stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    )
    out, err = await asyncio.wait_for(process.communicate(), 90)
    return Ran(process.returncode, out.decode(), err.decode())


async def cli(rig, *arguments, env=None):
    return await run(rig, *rig.command, "plugin", *arguments, env=env)


async def skill_names(server):
    listed = await server("skills/list", {"forceReload": True})
    return [each["name"] for each in listed["data"][0]["skills"] if each["enabled"]]


def seen_by_model(model):
    """The text of the last request's messages."""
    messages = [item for item in model.requests[-1]["input"] if item.get("type") == "message"]
    return [part["text"] for item in messages for part in item["content"] if "text" in part]


def stand_in(rig, program, script):
    """The environment in which a shell script takes the place of a program."""
    (write(rig.root / "bin", {program: f"#!/bin/sh\n{script}"}) / program).chmod(0o755)
    return {"PATH": f"{rig.root}/bin:{rig.env['PATH']}"}
