"""Every capability, in the order that they act. One is imported only when a thread first needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from appserver.agent.tool import load
from appserver.config.presence import has_hooks, has_mcp_servers, has_skills

if TYPE_CHECKING:
    from appserver.agent.capability import Capability
    from appserver.config.settings import Config
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings


def _always(thread: LiveThread, config: Config) -> bool:
    return True


# Each test runs at the start of every turn, so it must be cheap and import nothing.
ROSTER: dict[str, Callable[[LiveThread, Config], object]] = {
    "appserver.agent.briefing:Briefing": _always,
    "appserver.agent.tools.workspace:WorkspaceTools": _always,
    "appserver.agent.tools.plan:Planning": _always,
    "appserver.extensions.hooks.capability:Hooks": lambda thread, config: has_hooks(
        thread.app, config, thread.settings.cwd
    ),
    "appserver.extensions.skills.capability:Skills": lambda thread, config: has_skills(
        thread.app, config, thread.settings.cwd
    ),
    "appserver.extensions.mcp.capability:McpTools": lambda thread, config: has_mcp_servers(thread.app, config),
    "appserver.agent.auto_review.capability:AutoReview": _always,
    "appserver.agent.memory.capability:Memory": lambda thread, config: config.feature("memories"),
    "appserver.agent.added_tools:AddedTools": lambda thread, config: thread.app.additions.tools,
}


# These are further left out by a turn's own settings, which can change while it runs.
_NEEDS: dict[str, Callable[[Settings], object]] = {
    "appserver.agent.tools.workspace:WorkspaceTools": lambda settings: settings.has_environment,
    "appserver.agent.auto_review.capability:AutoReview": lambda settings: settings.reviewer != "user",
}


def capabilities(thread: LiveThread, config: Config, settings: Settings) -> list[Capability]:
    return [
        thread.get(load(name))
        for name, wanted in ROSTER.items()
        if wanted(thread, config) and (name not in _NEEDS or _NEEDS[name](settings))
    ]
