"""Shows the model which skills there are, and gives it those that the user calls up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from appserver.agent.capability import Capability, Section
from appserver.config.presence import SkillSources
from appserver.extensions.documents import read_text
from appserver.extensions.plugins.active import active_plugins
from appserver.extensions.skills.catalogue import catalogue
from appserver.extensions.skills.library import Shelf, SkillLibrary
from appserver.extensions.skills.mentions import mentioned
from appserver.providers.conversation import message

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.protocol.user_input import UserInput
    from appserver.threads.live import LiveThread

MAX_BODY_CHARS = 256 << 10
_CHARS_PER_TOKEN = 4
_SHARE_OF_CONTEXT = 0.02


class Skills(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self._shown: tuple[Shelf, int, str] | None = None

    async def _shelf(self, turn: TurnRun, thorough: bool) -> Shelf:
        cwd, disabled = turn.settings.cwd, turn.settings.disabled_plugin_ids
        more = [path for _, path in self.thread.origin.selected_roots or ()]
        return await turn.app.get(SkillLibrary).shelf(turn.config, cwd, thorough=thorough, disabled=disabled, more=more)

    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        shelf = await self._shelf(turn, thorough=True)
        window = turn.provider.context_window(turn.settings.model) or 100_000
        tokens = turn.config.get("skills", "max_context_tokens", default=window * _SHARE_OF_CONTEXT)
        budget = int(tokens * _CHARS_PER_TOKEN)
        if not self._shown or self._shown[0] is not shelf or self._shown[1] != budget:
            self._shown = shelf, budget, catalogue(shelf.skills, budget)
        text = self._shown[2] if turn.config.get("skills", "include_instructions", default=True) else ""
        turn.app.get(SkillSources).shown |= bool(text)
        return [Section("skills_instructions", "developer", text)]

    async def after_input(self, turn: TurnRun, inputs: list[UserInput]) -> None:
        if not any(part["type"] != "text" or "$" in part["text"] for part in inputs):
            return
        shelf = await self._shelf(turn, thorough=False)
        for view in mentioned(inputs, shelf.views, turn.settings.cwd):
            name, path = view["name"], view["path"]
            try:
                body = read_text(path)
            except (OSError, ValueError) as error:
                turn.thread.notify("warning", {"message": f"Failed to load skill {name} at {path}: {error}"})
                continue
            if len(body) > MAX_BODY_CHARS:
                body = f"{body[:MAX_BODY_CHARS]}\n[Cut short. The rest is in the file.]"
            turn.add_context(message("user", f"<skill>\n<name>{name}</name>\n<path>{path}</path>\n{body}\n</skill>"))
        paths = {part["path"] for part in inputs if part["type"] == "mention"}
        for plugin in active_plugins(turn.app, turn.config, turn.settings.disabled_plugin_ids):
            if f"plugin://{plugin.id}" in paths:
                skills = [view["name"] for view in shelf.views if view["pluginId"] == plugin.id and view["enabled"]]
                text = (
                    f"The user wants the plugin `{plugin.manifest.name}` used for this request.\n"
                    f"Its skills: {', '.join(skills) or 'none'}\n"
                    f"Its MCP servers: {', '.join(plugin.mcp_servers) or 'none'}"
                )
                turn.add_context(message("developer", f"<plugin>\n{text}\n</plugin>"))
