"""Every capability, in the order that they act. One is imported only when a thread first needs it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from appserver.account.presence import signed_in
from appserver.agent.tool import load
from appserver.config.document import ConfigError
from appserver.config.presence import has_hooks, has_mcp_servers, has_skills
from appserver.config.store import ConfigStore
from appserver.config.tables import lookup
from appserver.protocol.errors import RpcError
from appserver.providers import definitions
from appserver.threads import shortfall
from appserver.threads.user_state import Unusable, UserState

if TYPE_CHECKING:
    from appserver.agent.capability import Capability
    from appserver.config.settings import Config
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

GOAL_NOTES = "goalNotes"
_POOL = "appserver.extensions.mcp.pool"


def _always(thread: LiveThread, config: Config) -> bool:
    return True


def has_queue(thread: LiveThread, config: Config) -> object:
    return thread.rollout and thread.app.get(UserState).get(thread.id, "queue")


def has_goal(thread: LiveThread, config: Config) -> object:
    return thread.rollout and config.feature("goals") and thread.app.get(UserState).get(thread.id, "goal")


def _unless_unusable(wanted: Callable[[LiveThread, Config], object]) -> Callable[[LiveThread, Config], object]:
    def test(thread: LiveThread, config: Config) -> object:
        try:
            return wanted(thread, config)
        except Unusable as error:
            shortfall.warn(thread, shortfall.LASTING_WORK, error)
            return False

    return test


def _has_used(thread: LiveThread, module: str, capability: str) -> object:
    return module in sys.modules and thread.peek(load(f"{module}:{capability}"))


def has_apps(app: App, config: Config) -> bool:
    session = signed_in(app)
    return bool(session and session.is_chatgpt) and config.feature("apps")


def offers_apps(thread: LiveThread, config: Config) -> bool:
    """What apps hold goes to a provider that is not the account's only where the configuration says `apps = true`."""
    if not has_apps(thread.app, config):
        return False
    with contextlib.suppress(RpcError):
        if definitions.uses_account(definitions.find(thread.app, config, thread.settings.provider) or {}):
            return True
    # A client may turn features on for all its users, which is no choice of this one's.
    return any(lookup(layer.values, ("features", "apps")) is True for layer in config.layers)


def _has_mcp_servers(thread: LiveThread, config: Config) -> object:
    """Servers that are no longer configured count until they have been stopped."""
    if thread.origin.selected_roots and config.feature("plugins"):
        return True
    return has_mcp_servers(thread.app, config) or _has_used(thread, _POOL, "Servers") or offers_apps(thread, config)


# Each test runs at the start of every turn, so it must be cheap and import nothing.
ROSTER: dict[str, Callable[[LiveThread, Config], object]] = {
    "appserver.agent.compaction.capability:AutoCompaction": _always,
    "appserver.agent.pictures:RefusedPictures": _always,
    "appserver.agent.briefing:Briefing": _always,
    "appserver.agent.tools.workspace:WorkspaceTools": _always,
    "appserver.agent.tools.plan:Planning": _always,
    "appserver.agent.tools.builtin:BuiltinTools": _always,
    "appserver.agent.planning.capability:Collaboration": _always,
    "appserver.extensions.hooks.capability:Hooks": lambda thread, config: has_hooks(thread.app, config),
    "appserver.extensions.skills.capability:Skills": lambda thread, config: (
        thread.origin.selected_roots or has_skills(thread.app, config, thread.settings.cwd)
    ),
    "appserver.extensions.mcp.capability:McpTools": _has_mcp_servers,
    "appserver.extensions.apps.capability:AppTools": offers_apps,
    "appserver.extensions.mcp.borrowed:BorrowedTools": lambda thread, config: not thread.has_mcp,
    "appserver.agent.auto_review.capability:AutoReview": _always,
    "appserver.agent.memory.capability:Memory": lambda thread, config: config.feature("memories"),
    "appserver.agent.added_tools:AddedTools": lambda thread, config: thread.app.additions.tools,
    "appserver.agent.tools.declared:DeclaredTools": lambda thread, config: thread.origin.dynamic_tools,
    "appserver.agent.delegation.team:Team": lambda thread, config: _has_used(
        thread, "appserver.agent.delegation.team", "Team"
    ),
    "appserver.agent.screening:Screening": lambda thread, config: _has_used(
        thread, "appserver.agent.screening", "Screening"
    ),
    "appserver.agent.notify:Notify": lambda thread, config: config.get("notify"),
    # Each may start the next turn, and the user's messages come before the goal.
    "appserver.agent.queue:Queue": _unless_unusable(has_queue),
    "appserver.agent.goals.capability:Goals": _unless_unusable(
        lambda thread, config: (
            has_goal(thread, config) or _has_used(thread, "appserver.agent.goals.capability", "Goals")
        )
    ),
}


# These are further left out by a turn's own settings, which can change while it runs.
_NEEDS: dict[str, Callable[[Settings], object]] = {
    "appserver.agent.tools.workspace:WorkspaceTools": lambda settings: settings.has_environment,
    "appserver.agent.planning.capability:Collaboration": lambda settings: settings.collaboration_mode,
    "appserver.agent.auto_review.capability:AutoReview": lambda settings: settings.reviewer != "user",
}


def capabilities(thread: LiveThread, config: Config, settings: Settings) -> list[Capability]:
    return [
        thread.get(load(name))
        for name, wanted in ROSTER.items()
        if wanted(thread, config) and (name not in _NEEDS or _NEEDS[name](settings))
    ]


_EAGER = ("appserver.extensions.hooks.capability:Hooks", "appserver.extensions.mcp.capability:McpTools")


def newcomers(thread: LiveThread, present: list[Capability]) -> list[Capability]:
    """The extensions that have come into use since a turn began with `present`."""
    names = {f"{type(each).__module__}:{type(each).__name__}" for each in present}
    try:
        config = thread.config()
    except ConfigError:
        return []
    return [thread.get(load(name)) for name in _EAGER if name not in names and ROSTER[name](thread, config)]


def required_servers(
    peer: Peer, settings: Settings, overrides: dict[str, Any] | None, loaded: LiveThread | None = None
) -> contextlib.AbstractAsyncContextManager[Callable[[LiveThread], None]]:
    """Starts the MCP servers that a thread cannot open without, or raises. Gives what hands them to the thread."""
    config = peer.app.get(ConfigStore).load(settings.cwd, overrides)
    if not has_mcp_servers(peer.app, config) or (loaded and _has_used(loaded, _POOL, "Servers")):
        return contextlib.nullcontext(lambda thread: None)
    starting: contextlib.AbstractAsyncContextManager[Any] = load(f"{_POOL}:started_early")(peer, config, settings)
    return starting


def on_open(thread: LiveThread, source: str) -> None:
    """`source` is "startup", "clear", "resume" or "fork"."""
    config = thread.config()
    for name in _EAGER:
        if ROSTER[name](thread, config):
            thread.get(load(name)).on_open(source)
