"""What a checkout holds that no remote has."""

from __future__ import annotations

import asyncio
import os
import shutil
import tempfile
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.workspace.git import run_git, without_programs

if TYPE_CHECKING:
    from appserver.runtime.app import App


async def diff_to_remote(app: App, cwd: str) -> tuple[str, str]:
    """The nearest ancestor that a remote has, and the work tree's diff from it, untracked files included."""

    def refusal(cause: str) -> RpcError:
        return RpcError(f'failed to compute git diff to remote for cwd: "{cwd}": {cause}')

    programs_off: dict[str, str] | None = None

    async def git(*arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
        try:
            finished = await run_git(app, cwd, *arguments, env=env, stdin=stdin, programs_off=programs_off)
        except TimeoutError:
            raise refusal(f"git {arguments[0]} took too long") from None
        if finished.code:
            raise refusal(finished.stderr.decode(errors="replace").strip())
        return finished.stdout

    query = ("rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects", "HEAD")
    if not os.path.isdir(cwd):
        raise refusal("it is not a folder")
    try:
        async with asyncio.TaskGroup() as group:
            # The slowest first.
            others = group.create_task(git("ls-files", "-z", "--others", "--exclude-standard", "--", ":/"))
            places = group.create_task(git(*query))
            commits = group.create_task(git("rev-list", "--boundary", "HEAD", "--not", "--remotes", "--"))
            programs = group.create_task(without_programs(app, cwd))
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    index, objects, head = os.fsdecode(places.result()).split("\n")[:3]
    untracked, unpushed, programs_off = others.result(), commits.result().decode().split(), programs.result()
    bases = [line[1:] for line in unpushed if line.startswith("-")] if unpushed else [head]
    if not bases:
        raise refusal("no remote has any of its commits")
    if len(bases) > 1:
        bases = (await git("merge-base", "--independent", *bases)).decode().split()
    # Untracked files join a copy of the index, so that one diff covers them and the repository is left as it was.
    with tempfile.TemporaryDirectory() as scratch:
        if os.path.exists(index):
            shutil.copy2(index, f"{scratch}/index")
        alternate = '"' + objects.replace("\\", "\\\\").replace('"', '\\"') + '"'
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": scratch}
        env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = alternate
        # A name that ends in a slash is a repository of its own.
        if names := [name for name in untracked.split(b"\0") if name and not name.endswith(b"/")]:
            add = ("add", "--intent-to-add", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
            await git(*add, env=env | {"GIT_LITERAL_PATHSPECS": "1"}, stdin=b"\0".join(names))
        style = ("--binary", "--unified=3", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")
        diff = await git("diff", *style, bases[0], "--", env=env)
    return bases[0], diff.decode(errors="replace")
