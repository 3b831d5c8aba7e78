"""What a checkout holds that no remote has."""

from __future__ import annotations

import os
import shutil
import tempfile
from typing import TYPE_CHECKING

from appserver.protocol.errors import RpcError
from appserver.workspace.git import git_lines, run_git

if TYPE_CHECKING:
    from appserver.runtime.app import App


async def diff_to_remote(app: App, cwd: str) -> tuple[str, str]:
    """The nearest ancestor that a remote has, and the work tree's diff from it, untracked files included."""

    def refusal(cause: str) -> RpcError:
        return RpcError(f'failed to compute git diff to remote for cwd: "{cwd}": {cause}')

    query = ("rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "objects", "HEAD")
    found = await git_lines(app, cwd, *query) if os.path.isdir(cwd) else []
    if len(found) != 3:
        raise refusal("it is not in a git repository that has a commit")
    index, objects, head = found
    unpushed = await git_lines(app, cwd, "rev-list", "--boundary", "HEAD", "--not", "--remotes")
    bases = [line[1:] for line in unpushed if line.startswith("-")] if unpushed else [head]
    if not bases:
        raise refusal("no remote has any of its commits")
    if len(bases) > 1:
        bases = await git_lines(app, cwd, "merge-base", "--independent", *bases)
    # Untracked files join a copy of the index, so that one diff covers them and the repository is left as it was.
    with tempfile.TemporaryDirectory() as scratch:
        if os.path.exists(index):
            shutil.copy2(index, f"{scratch}/index")
        alternate = '"' + objects.replace("\\", "\\\\").replace('"', '\\"') + '"'
        env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": scratch}
        env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = alternate
        untracked = await run_git(app, cwd, "ls-files", "-z", "--others", "--exclude-standard", "--", ":/")
        # A name that ends in a slash is a repository of its own.
        if names := [name for name in untracked.stdout.split(b"\0") if name and not name.endswith(b"/")]:
            add = ("add", "--intent-to-add", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
            added = await run_git(app, cwd, *add, env=env | {"GIT_LITERAL_PATHSPECS": "1"}, stdin=b"\0".join(names))
            if added.code:
                raise refusal(added.stderr.decode(errors="replace").strip())
        style = ("--binary", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")
        diff = await run_git(app, cwd, "diff", *style, bases[0], "--", env=env)
    if diff.code:
        raise refusal(diff.stderr.decode(errors="replace").strip())
    return bases[0], diff.stdout.decode(errors="replace")
