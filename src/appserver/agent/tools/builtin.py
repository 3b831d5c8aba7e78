"""Tools that every thread is offered and few use. Only their descriptions load before the model calls one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from appserver.agent.capability import Capability, Section
from appserver.agent.tool import Tool, function, lazy
from appserver.agent.tuning import is_planning

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.threads.settings import Origin


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def _list_of(description: str, /, **properties: Any) -> dict[str, Any]:
    each = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
    return {"type": "array", "description": description, "items": each}


_ASK = Tool(
    function(
        "request_user_input",
        "Ask the user up to three short questions, and wait for the answers. They can always write their own.",
        {
            "questions": _list_of(
                "The questions.",
                id=_text("A snake_case key for the answer."),
                header=_text("A label of up to 12 characters."),
                question=_text("One sentence."),
                options=_list_of(
                    "Two or three choices that exclude each other, the one that you recommend first.",
                    label=_text("A few words."),
                    description=_text("What follows from this choice."),
                ),
            )
        },
        required=["questions"],
    ),
    lazy("appserver.agent.planning.questions:request_user_input"),
)

_GOALS = tuple(
    Tool(spec, lazy(f"appserver.agent.goals.tools:{spec['name']}"))
    for spec in (
        function("get_goal", "Read this thread's goal, with its status, its budget and what it has used.", {}),
        function(
            "create_goal",
            "Set a goal, which makes new turns start until it is met. Only when the user asks for a goal by that name.",
            {
                "objective": _text("What must be true in the end."),
                "token_budget": {"type": "integer", "description": "Only when the user gave one."},
            },
            required=["objective"],
        ),
        function(
            "update_goal",
            "End work on the goal: `complete` when you have checked that all of it is met, `blocked` when nothing "
            "more can be done without the user, `paused` when the user asks for that.",
            {"status": {"type": "string", "enum": ["complete", "blocked", "paused"]}},
            required=["status"],
        ),
    )
)

_AGENT_ID = _text("An id that spawn_agent gave.")
_ITEMS = {
    "type": "array",
    "description": "In place of `message`, to send images, skills or mentions along with text.",
    "items": {
        "type": "object",
        "properties": {
            "type": {"type": "string", "enum": ["text", "image", "local_image", "skill", "mention"]},
            "text": {"type": "string"},
            "image_url": _text("A data URL."),
            "path": _text("Of a local image, a skill or a mention."),
            "name": _text("Of a skill or a mention."),
        },
        "required": ["type"],
        "additionalProperties": False,
    },
}
_AGENTS = tuple(
    Tool(
        spec,
        lazy(f"appserver.agent.delegation.tools:{spec['name']}"),
        namespace="multi_agent_v1",
        namespace_description="Sub-agents, which work beside you in the same folder and sandbox.",
    )
    for spec in (
        function(
            "spawn_agent",
            "Start a sub-agent on a task that stands alone, and get its id at once. Only when the user or their "
            "instructions ask for sub-agents or parallel work. Agents that edit must be given different files.",
            {
                "message": _text("The task, with all that the agent needs to know."),
                "items": _ITEMS,
                "agent_type": _text("One of those listed under <sub_agents>, if any suits."),
                "fork_context": {"type": "boolean", "description": "Give it a copy of this conversation too."},
                "model": _text("Yours, unless the user names another."),
                "reasoning_effort": _text("Yours, unless the user names another."),
            },
        ),
        function(
            "send_input",
            "Send a sub-agent a further message.",
            {
                "target": _AGENT_ID,
                "message": {"type": "string"},
                "items": _ITEMS,
                "interrupt": {"type": "boolean", "description": "Stop what it is doing first."},
            },
            required=["target"],
        ),
        function(
            "wait_agent",
            "Wait until one of these sub-agents has finished, and get its last message.",
            {
                "targets": {"type": "array", "items": _AGENT_ID},
                "timeout_ms": {"type": "number", "description": "30000 unless given; from 10000 to 3600000."},
            },
            required=["targets"],
        ),
        function("close_agent", "Stop a sub-agent and free its place.", {"target": _AGENT_ID}, required=["target"]),
        function("resume_agent", "Reopen a closed sub-agent, with its memory.", {"id": _AGENT_ID}, required=["id"]),
    )
)


_PROACTIVE = "The user has asked for sub-agents wherever working in parallel would make the result faster or better."


class BuiltinTools(Capability):
    async def sections(self, turn: TurnRun) -> Sequence[Section]:
        if turn.kind == "review" or not _may_delegate(turn):
            return ()
        lines = [_PROACTIVE] if turn.settings.effort == "ultra" else []
        home, config = turn.app.home, turn.config
        if config.get("agents") or any(os.path.isdir(f"{folder}/agents") for folder in (home, *config.project_dirs)):
            from appserver.agent.delegation.roles import roles

            described = roles(home, config).items()
            lines += [f"agent_type `{name}`: {role.get('description', '')}" for name, role in described]
        return (Section("sub_agents", "developer", "\n".join(lines)),)

    async def tools(self, turn: TurnRun) -> Sequence[Tool]:
        if turn.kind != "regular":
            return ()
        config, depth = turn.config, depth_of(self.thread.origin)
        tools: list[Tool] = []
        if not depth and (is_planning(turn.settings) or config.feature("default_mode_request_user_input")):
            tools.append(_ASK)
        if _may_delegate(turn):
            tools += _AGENTS
        # A prediction fork is offered its source's tools, or the cache would not serve it.
        if not depth and (self.thread.rollout or self.thread.cache_key != self.thread.id) and config.feature("goals"):
            tools += _GOALS
        if turn.provider.supports_web_search and (search := _web_search(turn)):
            tools.append(search)
        return tools


def _may_delegate(turn: TurnRun) -> bool:
    agents = turn.config.get("agents", default={})
    has_room = depth_of(turn.thread.origin) < agents.get("max_depth", 1)
    return bool(has_room and agents.get("enabled", True) and turn.config.feature("multi_agent"))


def depth_of(origin: Origin) -> int:
    """How many threads stand between this one and the user's."""
    source: Any = origin.source
    kind = source.get("subAgent") if isinstance(source, dict) else None
    return int(kind["thread_spawn"]["depth"]) if isinstance(kind, dict) and "thread_spawn" in kind else 0


def _web_search(turn: TurnRun) -> Tool | None:
    """The provider runs it. A sandboxed thread gets cached pages, since a live fetch could carry its data out."""
    options = turn.config.get("tools", "web_search")
    default = "live" if turn.settings.sandbox["type"] == "dangerFullAccess" else "cached"
    mode = turn.config.get("web_search", default="disabled" if options is False else default)
    if mode == "disabled":
        return None
    spec: dict[str, Any] = {"type": "web_search", "external_web_access": mode == "live"}
    if isinstance(options, dict):
        if domains := options.get("allowed_domains"):
            spec["filters"] = {"allowed_domains": domains}
        if location := options.get("location"):
            spec["user_location"] = {"type": "approximate", **location}
        if size := options.get("context_size"):
            spec["search_context_size"] = size
    return Tool(spec)
