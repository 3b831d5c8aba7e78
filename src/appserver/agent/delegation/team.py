"""A thread's open sub-agents."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.capability import Capability
from appserver.agent.delegation.roles import Role, cast, roles
from appserver.agent.loop import converse
from appserver.agent.offshoot import offshoot, share_clients
from appserver.agent.runner import Runner
from appserver.agent.tool import ToolError
from appserver.agent.tools.builtin import depth_of
from appserver.agent.transcript import unasked_output
from appserver.agent.turn import TurnRun, UserMessage
from appserver.providers.conversation import message, text_of
from appserver.threads import records
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.items import CollabAgentState
    from appserver.protocol.user_input import UserInput
    from appserver.threads.live import LiveThread
    from appserver.threads.settings import Settings

_NICKNAMES = ("Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Pine", "Rowan", "Willow")
_ROLE = (
    "You are a sub-agent. Another agent sends the messages that follow, and reads only your last message of each "
    "turn, so put your whole result there. Others may be editing the same folder: leave their changes alone."
)


class Agent:
    """One child thread, as its parent sees it."""

    def __init__(self, team: Team, thread: LiveThread) -> None:
        self._team, self.thread = team, thread
        self.state: CollabAgentState = {"status": "pendingInit", "message": None}
        self.has_news = False
        thread.observers.append(self._observe)
        # A client may unload the child, by archiving or deleting it.
        thread.get(_Lifeline).agent = self

    @property
    def is_working(self) -> bool:
        return self.state["status"] in ("pendingInit", "running")

    async def send(self, sender: TurnRun, inputs: list[UserInput], *, interrupt: bool) -> str:
        runner = self.thread.get(Runner)
        if interrupt or not (runner.active and runner.active.kind == "regular"):
            await runner.make_way()
        # A child may do what its parent may do now, whatever the parent could when it made the child.
        inherited = sender.settings._replace(model=self.thread.settings.model, effort=self.thread.settings.effort)
        confined = cast(inherited, _role(sender, self.thread.origin.agent_role))
        self.thread.apply_settings(confined)
        if turn := runner.active:
            turn.retune(confined)
        else:
            turn = TurnRun(self.thread)
            turn.root_id, turn.cyber_program = sender.root_id, sender.cyber_program
            runner.start(turn, converse)
            if not self.is_working:
                self._become({"status": "running", "message": None})
        turn.deliver(UserMessage(inputs))
        return turn.id

    def end(self) -> None:
        self._team.agents.pop(self.thread.id, None)
        self._become({"status": "shutdown", "message": None})

    def _observe(self, _number: int, record: records.Record) -> None:
        if type(record) is records.TurnStarted:
            self._become({"status": "running", "message": None})
        elif type(record) is records.TurnEnded:
            if error := record.turn["error"]:
                self._become({"status": "errored", "message": error["message"]})
            elif record.turn["status"] == "completed":
                last = self.thread.history.context[-1]
                self._become({"status": "completed", "message": text_of(last) if "role" in last else None})
            else:
                self._become({"status": "interrupted", "message": None})

    def _become(self, state: CollabAgentState) -> None:
        self.state, self.has_news = state, state["status"] in ("completed", "errored")
        self._team.changed.set()


class _Lifeline:
    closes_last = True
    agent: Agent

    def __init__(self, _thread: LiveThread) -> None:
        pass

    async def aclose(self) -> None:
        self.agent.end()


class Team(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        self.agents: dict[str, Agent] = {}
        self.changed = asyncio.Event()
        self._threads = thread.app.get(Threads)
        self._spawned = 0

    def spawn(self, turn: TurnRun, settings: Settings, role: str | None, *, with_context: bool) -> Agent:
        self._make_room(turn)
        nicknames = _role(turn, role).get("nickname_candidates") or _NICKNAMES
        parent, nickname = self.thread, str(nicknames[self._spawned % len(nicknames)])
        self._spawned += 1
        details = {
            "parent_thread_id": parent.id,
            "depth": depth_of(parent.origin) + 1,
            "agent_path": None,
            "agent_nickname": nickname,
            "agent_role": role,
        }
        child = offshoot(
            parent,
            settings,
            with_context=with_context,
            session_id=parent.origin.session_id,
            source={"subAgent": {"thread_spawn": details}},
            thread_source="subagent",
            parent_id=parent.id,
            agent_nickname=nickname,
            agent_role=role,
        )
        child.commit(records.ContextAdded(None, message("developer", _ROLE)))
        return self._join(turn, child)

    async def reopen(self, turn: TurnRun, agent_id: str) -> Agent:
        if agent := self.agents.get(agent_id):
            return agent
        self._make_room(turn)
        loaded = self._threads.loaded.get(agent_id)
        origin = loaded.origin if loaded else await self._threads.read(agent_id, lambda stored: stored.chain.origin)
        if origin.parent_id != self.thread.id:
            raise ToolError(f"{agent_id} is not a sub-agent of this thread")
        child = await self._threads.resume(agent_id)
        share_clients(self.thread, child)
        agent = self._join(turn, child)
        agent.state = {"status": "running" if child.active_turn_id else "interrupted", "message": None}
        return agent

    def find(self, agent_id: str) -> Agent:
        if agent := self.agents.get(agent_id):
            return agent
        raise ToolError(f"no open agent has the id {agent_id}; resume_agent reopens a closed one")

    async def close(self, agent: Agent) -> None:
        await self._threads.unload(agent.thread)

    async def before_request(self, turn: TurnRun) -> None:
        for agent_id, agent in self.agents.items():
            if agent.has_news and turn.kind == "regular":
                agent.has_news = False
                news = orjson.dumps({"agent_id": agent_id, "status": status_for_model(agent.state)}).decode()
                turn.add_context(unasked_output("subagent_notification", news))

    async def aclose(self) -> None:
        await asyncio.gather(*map(self.close, tuple(self.agents.values())))

    def _make_room(self, turn: TurnRun) -> None:
        agents = turn.config.get("agents", default={})
        limit = agents.get("max_concurrent_threads_per_session") or agents.get("max_threads") or 6
        if len(self.agents) >= limit:
            raise ToolError(f"agent thread limit reached: {limit} are open, so close one first")

    def _join(self, turn: TurnRun, child: LiveThread) -> Agent:
        turn.enlist(self)
        agent = self.agents[child.id] = Agent(self, child)
        return agent


def status_for_model(state: CollabAgentState) -> Any:
    status = state["status"]
    if status in ("completed", "errored"):
        return {status: state["message"]}
    return {"pendingInit": "pending_init", "notFound": "not_found"}.get(status, status)


def _role(turn: TurnRun, name: str | None) -> Role:
    if name is None:
        return {}
    # Models are trained to ask for these by name.
    known: dict[str, Role] = {"default": {}, "explorer": {}, "worker": {}, **roles(turn.app.home, turn.config)}
    if name not in known:
        raise ToolError(f"unknown agent_type '{name}'")
    if cause := known[name].get("unreadable"):
        raise ToolError(f"cannot read the role '{name}': {cause}")
    return known[name]
