"""A review as a turn. The thread's context gains its result, and none of the reading that led there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.context import tagged
from appserver.agent.inputs import text_input
from appserver.agent.loop import converse
from appserver.agent.prompts import prompt
from appserver.agent.review.findings import render
from appserver.agent.runner import Runner
from appserver.agent.showing import HiddenMessage, agent_message
from appserver.agent.turn import TurnRun, UserMessage
from appserver.providers.conversation import message, text_of
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.agent.review.targets import Subject
    from appserver.threads.live import LiveThread


def start_review(thread: LiveThread, subject: Subject) -> TurnRun:
    turn = TurnRun(thread, "review")
    model = turn.config.get("review_model", default=turn.settings.model)
    turn.retune(turn.settings._replace(model=model, base_instructions=prompt("review"), collaboration_mode=None))
    turn.shown = {**turn.shown, "message": HiddenMessage}
    turn.deliver(UserMessage(text_input(subject.request)))
    thread.get(Runner).start(turn, lambda turn: _review(turn, subject))
    return turn


async def _review(turn: TurnRun, subject: Subject) -> None:
    turn.add_item({"type": "enteredReviewMode", "id": new_id(), "review": subject.label})
    result = "The review ended before it had a result."
    turn.set_apart()
    try:
        await converse(turn)
        answers = [text_of(item) for item in turn.context if item.get("role") == "assistant"]
        result = render(answers[-1] if answers else "")
    finally:
        turn.rejoin()
        turn.add_context(message("user", tagged("user_action", f"The user asked for a review of: {subject.label}")))
        turn.add_context(message("assistant", result))
        turn.add_item({"type": "exitedReviewMode", "id": new_id(), "review": result})
        turn.add_item(agent_message(new_id(), result))
