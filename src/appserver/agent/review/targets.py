"""What is to be reviewed, in words for the user and for the model."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from appserver.protocol.errors import RpcError
from appserver.workspace.git import git_lines

if TYPE_CHECKING:
    from appserver.protocol.turns import ReviewTarget
    from appserver.runtime.app import App


class Subject(NamedTuple):
    label: str
    request: str


async def subject_of(app: App, cwd: str, target: ReviewTarget) -> Subject:
    if target["type"] == "uncommittedChanges":
        return Subject("current changes", "Review the work that is not yet committed: staged, unstaged and untracked.")
    if target["type"] == "commit":
        sha, title = _filled("sha", target["sha"]), (target["title"] or "").strip()
        suffix = f": {title}" if title else ""
        return Subject(f"commit {sha[:7]}{suffix}", f"Review what commit {sha} changed{suffix}")
    if target["type"] == "baseBranch":
        branch = _filled("branch", target["branch"])
        base = await _merge_base(app, cwd, branch)
        request = f"Review what this branch would merge into '{branch}'. `git diff {base}` shows it."
        return Subject(f"changes against '{branch}'", request)
    instructions = _filled("instructions", target["instructions"])
    return Subject(instructions, instructions)


def _filled(name: str, text: str) -> str:
    if not text.strip():
        raise RpcError(f"{name} must not be empty")
    return text.strip()


async def _merge_base(app: App, cwd: str, branch: str) -> str:
    """A stale local branch would put other people's merged work under review, so its upstream wins when ahead."""
    upstream = f"{branch}@{{upstream}}"
    ahead = await git_lines(app, cwd, "rev-list", "-1", "--end-of-options", f"{branch}..{upstream}", "--")
    if base := await git_lines(app, cwd, "merge-base", "--end-of-options", "HEAD", upstream if ahead else branch):
        return base[0]
    raise RpcError(f"cannot review against '{branch}': git finds no commit that it shares with HEAD in {cwd}")
