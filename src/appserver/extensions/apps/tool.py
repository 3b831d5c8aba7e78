"""A tool of a connected app, and what `[apps]` in the configuration says of it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.config.requirements import canonical
from appserver.extensions.documents import Json, table, trimmed
from appserver.extensions.mcp.approval import hint

if TYPE_CHECKING:
    from appserver.config.settings import Config

# The key of `_meta` under which the backend and its clients keep their own facts.
OWN_META = "_codex_apps"


def slug(name: str, separator: str) -> str:
    return re.sub("[^a-z0-9]", separator, name.lower()).strip(separator) or "app"


def install_url(name: str, app_id: str) -> str:
    return f"https://chatgpt.com/apps/{slug(name, '-')}/{app_id}"


def is_app_enabled(config: Config, app_id: str) -> bool:
    """As in Codex, any table of an app's own sets it apart from `_default`."""
    chosen = config.get("apps", app_id, default=config.get("apps", "_default", default={})).get("enabled", True)
    return bool(chosen) and config.requirements.get("apps", app_id, "enabled") is not False


def _first(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None), None)


class AppTool(NamedTuple):
    listed: Json
    app_id: str
    app_name: str | None
    app_description: str | None
    # The user's account at the app.
    link_id: str | None
    own_meta: Json

    @classmethod
    def of(cls, listed: object) -> AppTool | None:
        """None for a tool that belongs to no app."""
        listed = table(listed)
        meta = table(listed.get("_meta"))
        if not (app_id := trimmed(meta.get("connector_id"))) or not isinstance(listed.get("name"), str):
            return None
        name = trimmed(meta.get("connector_name") or meta.get("connector_display_name"))
        about, link_id = trimmed(meta.get("connector_description")), trimmed(meta.get("link_id"))
        return cls(listed, app_id, name, about, link_id, table(meta.get(OWN_META)))

    @property
    def name(self) -> str:
        return str(self.listed["name"])

    @property
    def is_connected(self) -> bool:
        """The backend also lists tools of apps that the user has yet to connect."""
        return not self.own_meta.get("synthetic_link")

    @property
    def takes_link(self) -> bool:
        """Whether each call names the account to use."""
        return self.own_meta.get("requires_explicit_link_id") is True

    def is_enabled(self, config: Config) -> bool:
        if not is_app_enabled(config, self.app_id):
            return False
        app = config.get("apps", self.app_id, default={})
        if (chosen := _first(self._settings(config).get("enabled"), app.get("default_tools_enabled"))) is not None:
            return bool(chosen)
        return all(
            hint(self.listed, name) is False or app.get(key, config.get("apps", "_default", key, default=True))
            for key, name in (("destructive_enabled", "destructiveHint"), ("open_world_enabled", "openWorldHint"))
        )

    def approval_mode(self, config: Config, link_id: str | None) -> str:
        managed = config.requirements.get("apps", self.app_id, "tools", self.name, "approval_mode")
        inherited = self._inherited(config, link_id, "default_tools_approval_mode")
        return str(_first(managed, self._settings(config).get("approval_mode"), inherited, "auto"))

    def reviewer(self, config: Config, link_id: str | None, model: str) -> str | None:
        """None leaves it to the thread's settings."""
        key, requirements = "approvals_reviewer", config.requirements
        chosen = _first(self._settings(config).get(key), self._inherited(config, link_id, key))
        is_fixed = model in requirements.get("auto_review", "required_on_models", default=())
        return None if not chosen or is_fixed or requirements.refusal(key, chosen) else str(canonical(chosen))

    def _settings(self, config: Config) -> Json:
        """A lasting approval is saved under the name, and must not undo what is set under the title."""
        tools = config.get("apps", self.app_id, "tools", default={})
        return table(tools.get(trimmed(self.listed.get("title")))) | table(tools.get(self.name))

    def _inherited(self, config: Config, link_id: str | None, key: str) -> Any:
        of_link = config.get("apps", self.app_id, "links", link_id, key) if link_id else None
        return _first(of_link, config.get("apps", self.app_id, key), config.get("apps", "_default", key))
