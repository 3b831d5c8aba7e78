"""Answers requests for approval with a model's verdict. An error, a timeout or an unclear verdict denies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from appserver.agent import judging
from appserver.agent.auto_review.action import identity, in_brief, in_full
from appserver.agent.auto_review.verdict import assess
from appserver.agent.capability import Capability
from appserver.agent.tool import running_call
from appserver.agent.turn import TurnAborted
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.providers.conversation import message
from appserver.runtime.clock import new_id, now_ms
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun
    from appserver.threads.live import LiveThread

MAX_DENIALS_IN_A_ROW = 3
MAX_DENIALS_IN_A_TURN = 10
MAX_REMEMBERED_DENIALS = 100

_NO_DETOUR = "Do not reach the same result another way. Take a safer course, or tell the user and ask them."
_APPROVED = (
    "The user has approved this action, which automatic review had denied. You may try it again, once and unchanged. "
    "The approval covers nothing else.\n"
)


def _review(status: str, rationale: str | None, risk: str | None = None, authority: str | None = None) -> Any:
    return {"status": status, "riskLevel": risk, "userAuthorization": authority, "rationale": rationale}


class AutoReview(Capability):
    def __init__(self, thread: LiveThread) -> None:
        super().__init__(thread)
        # The identity of each denied action, by the id of its review.
        self._denied: dict[str, bytes] = {}
        self._approved: set[bytes] = set()
        self._turn_id, self._in_a_row, self._in_turn = "", 0, 0

    async def judge(self, turn: TurnRun, method: str, params: Mapping[str, Any]) -> Any:
        if self._turn_id != turn.id:
            self._turn_id, self._in_a_row, self._in_turn = turn.id, 0, 0
        call = running_call.get().call
        action = in_brief(call, method, params, turn.settings.cwd)
        subject = {"startedAtMs": now_ms(), "reviewId": new_id(), "action": action}
        subject["targetItemId"] = params.get("itemId", call.id)
        turn.notify("item/autoApprovalReview/started", subject | {"review": _review("inProgress", None)})
        review, key = _review("aborted", None), identity(call, action)
        try:
            if key in self._approved:
                self._approved.remove(key)
                review = _review("approved", "The user approved this action.", authority="high")
            else:
                request = {name: params[name] for name in ("reason", "additionalPermissions") if params.get(name)}
                review = await self._ask(turn, in_full(call) | {"summary": action, "request": request})
        finally:
            ending = {"completedAtMs": now_ms(), "decisionSource": "agent", "review": review}
            turn.notify("item/autoApprovalReview/completed", subject | ending)
        if review["status"] == "approved":
            self._in_a_row = 0
            return judging.allow(method, params)
        self._denied[str(subject["reviewId"])] = key
        if len(self._denied) > MAX_REMEMBERED_DENIALS:
            del self._denied[next(iter(self._denied))]
        self._count_denial()
        return judging.refuse(method, f"Automatic review did not allow this. {review['rationale']}\n{_NO_DETOUR}")

    async def _ask(self, turn: TurnRun, action: dict[str, Any]) -> Any:
        try:
            verdict = await assess(self.thread, turn.settings, action)
        except TimeoutError:
            review = _review("timedOut", warning := "Automatic approval review timed out.")
        except (TurnFailure, RpcError) as error:
            review = _review("denied", warning := f"Automatic approval review failed: {error.message}")
        else:
            status = "approved" if verdict["outcome"] == "allow" else "denied"
            risk, authority, rationale = verdict["riskLevel"], verdict["userAuthorization"], verdict["rationale"]
            review = _review(status, rationale, risk, authority)
            warning = f"Automatic approval review {status} (risk: {risk}, authorization: {authority}): {rationale}"
        self._warn(warning)
        return review

    def _count_denial(self) -> None:
        self._in_a_row, self._in_turn = self._in_a_row + 1, self._in_turn + 1
        if self._in_a_row >= MAX_DENIALS_IN_A_ROW or self._in_turn >= MAX_DENIALS_IN_A_TURN:
            self._warn("Automatic approval review rejected too many approval requests for this turn; interrupting it.")
            raise TurnAborted

    def _warn(self, text: str) -> None:
        self.thread.notify("guardianWarning", {"message": text})

    def overrule(self, review_id: str, action: Any) -> None:
        """Lets a denied action through once. Of one from before a restart, the reviewer only reads the approval."""
        if key := self._denied.pop(review_id, None):
            self._approved.add(key)
        note = message("developer", _APPROVED + orjson.dumps(action).decode())
        self.thread.commit(records.ContextAdded(self.thread.active_turn_id, note))
