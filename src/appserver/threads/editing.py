"""Changes that a user makes to a thread outside its turns."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.threads import labels, records
from appserver.threads.git_info import without_credentials
from appserver.threads.names import MAX_NAME_CHARS, Names
from appserver.threads.organization import attachments
from appserver.threads.promptly import promptly
from appserver.threads.reader import NO_ROLLOUT
from appserver.threads.summary import describe
from appserver.threads.user_state import UserState, Values

if TYPE_CHECKING:
    from appserver.protocol.thread_controls import ThreadGoal
    from appserver.protocol.threads import Thread
    from appserver.runtime.app import App
    from appserver.threads.live import LiveThread

_NO_GIT = {"sha": None, "branch": None, "originUrl": None}


async def stored_view(app: App, thread_id: str) -> Thread:
    view = await describe(app, thread_id, NO_ROLLOUT)
    if view["ephemeral"]:
        raise RpcError(f"ephemeral thread does not support metadata updates: {thread_id}")
    return view


async def rename(app: App, thread_id: str, name: str) -> str:
    if not (name := name.strip()):
        raise RpcError("thread name must not be empty")
    if len(name) > MAX_NAME_CHARS:
        raise RpcError(f"thread name may hold {MAX_NAME_CHARS} characters at most")
    await asyncio.to_thread(app.get(Names).set, (await stored_view(app, thread_id))["id"], name)
    return name


async def check_project(app: App, project_id: str | None) -> None:
    if project_id and not await promptly(labels.project_exists, app, project_id):
        raise RpcError(f"project not found: {project_id}")


async def update_metadata(app: App, thread_id: str, changes: Mapping[str, Any]) -> Thread:
    git, project_id, daybreak = changes.get("gitInfo"), changes.get("projectId"), changes.get("daybreakEnabled")
    if git is None and project_id is None and daybreak is None:
        raise RpcError("thread metadata update must include at least one field")
    git = None if git is None else _checked_git(git)
    view = await stored_view(app, thread_id)
    await check_project(app, project_id)

    def write(values: Values) -> None:
        owner = view["id"]
        if git:
            values.set(owner, "gitInfo", {**(values.get(owner, "gitInfo") or view["gitInfo"] or _NO_GIT), **git})
        for key, value in (("project", project_id), ("daybreakEnabled", daybreak)):
            if value is not None:
                values.set(owner, key, value)

    await app.get(UserState).transact(write)
    return await describe(app, thread_id)


def _checked_git(given: Mapping[str, str | None]) -> dict[str, str | None]:
    if not given:
        raise RpcError("gitInfo must include at least one field")
    git = {field: value and value.strip() for field, value in given.items()}
    for field, value in git.items():
        if value == "":
            raise RpcError(f"gitInfo.{field} must not be empty")
    if url := git.get("originUrl"):
        git["originUrl"] = without_credentials(url)
    return git


async def inherit_labels(app: App, source_id: str, fork_id: str, goal: ThreadGoal | None) -> None:
    def inherited() -> dict[str, Any]:
        if name := app.get(Names).all().get(source_id):
            app.get(Names).set(fork_id, name)
        return {
            "attachments": attachments.copies(app, source_id),
            labels.MEMORY_MODE: source_id in labels.not_to_remember(app) and "disabled",
            "goal": goal and goal | {"threadId": fork_id},
        }

    def write(values: Values) -> None:
        for key, value in wanted.items():
            values.set(fork_id, key, value)

    if wanted := {key: value for key, value in (await asyncio.to_thread(inherited)).items() if value}:
        await app.get(UserState).transact(write)


async def inject(thread: LiveThread, items: Sequence[Any]) -> None:
    for item in items:
        parts = item.get("content") or item.get("output")
        for part in parts if isinstance(parts, list) else ():
            if part.get("image_url", "").lower().startswith(("http:", "https:")):
                raise RpcError("remote image URLs are not supported; use an inline data URL instead")
    for item in items:
        thread.commit(records.ContextAdded(thread.active_turn_id, item))
    await thread.sync()
