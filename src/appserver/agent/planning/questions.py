"""`request_user_input`: questions with choices, which the client shows as a form."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent.tool import ToolCall, ToolError
from appserver.agent.tuning import is_planning

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun


async def request_user_input(turn: TurnRun, call: ToolCall) -> str:
    try:
        questions = [_question(each) for each in call.arguments()["questions"]]
    except (KeyError, TypeError):
        questions = []
    if not questions or not all(question["options"] for question in questions):
        raise ToolError(
            "each of `questions` needs an id, a header, a question, and options with a label and description"
        )
    params = {"itemId": call.id, "questions": questions, "isBlocking": is_planning(turn.settings)}
    answer = await turn.ask("item/tool/requestUserInput", params | {"autoResolutionMs": None}, "waitingOnUserInput")
    return orjson.dumps(answer or {"answers": {}}).decode()


def _question(given: Any) -> dict[str, Any]:
    options = [{key: str(option[key]) for key in ("label", "description")} for option in given["options"]]
    texts = {key: str(given[key]) for key in ("id", "header", "question")}
    return {**texts, "isOther": True, "isSecret": False, "options": options}
