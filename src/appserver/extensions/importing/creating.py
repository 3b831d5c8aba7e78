"""Makes an import's new files and folders: each appears whole or not at all, and all wait for the disk together."""

from __future__ import annotations

import os
from collections.abc import Callable

from appserver.extensions.importing.place import Creation, Place
from appserver.extensions.staging import changed_by_filling, stage_in, sync_tree
from appserver.protocol.errors import RpcError
from appserver.runtime.files import sync_dir


def is_free(path: str) -> bool:
    return not os.path.lexists(path) or (
        os.path.isfile(path) and not os.path.islink(path) and not os.path.getsize(path)
    )


def create(place: Place, creations: list[Creation]) -> list[str | Exception]:
    """Blocks. Gives each one's name, or why it failed. Their targets are in one folder."""
    folder = os.path.dirname(creations[0].target)
    changed = changed_by_filling(folder)
    try:
        with stage_in(place.writable(folder)) as stage:
            return _create(creations, stage, changed)
    except (RpcError, OSError) as error:
        return [error] * len(creations)


def _create(creations: list[Creation], stage: str, changed: list[str]) -> list[str | Exception]:
    outcomes: list[str | Exception] = [each.name for each in creations]

    def attempt(action: Callable[[Creation, str], None]) -> None:
        for at, creation in enumerate(creations):
            try:
                if isinstance(outcomes[at], str):
                    action(creation, f"{stage}/{at}")
            except (RpcError, OSError) as error:
                outcomes[at] = error

    attempt(lambda creation, draft: creation.build(draft))
    sync_tree(stage)
    attempt(_publish)
    for folder in changed:
        sync_dir(folder)
    return outcomes


def _publish(creation: Creation, draft: str) -> None:
    """Fails rather than replace anything that has content."""
    if os.path.isdir(draft):
        os.rename(draft, creation.target)
        return
    if os.path.lexists(creation.target) and is_free(creation.target):
        os.unlink(creation.target)
    os.link(draft, creation.target)
