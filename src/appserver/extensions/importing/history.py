"""What earlier imports did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from appserver.runtime.clock import now_ms
from appserver.threads.user_state import UserState

if TYPE_CHECKING:
    from appserver.protocol.agent_import import ExternalAgentConfigImportHistory
    from appserver.runtime.app import App

_KEY = "import-v1"
_SUCCESS = ("itemType", "cwd", "source", "target", "title")
_FAILURE = ("itemType", "errorType", "subErrorType", "failureStage", "message", "cwd", "source")


async def record(app: App, import_id: str, provider_id: str | None, results: Sequence[Mapping[str, Any]]) -> None:
    history: dict[str, Any] = {"importId": import_id, "providerId": provider_id, "completedAtMs": now_ms()}
    for outcome, fields in ("successes", _SUCCESS), ("failures", _FAILURE):
        history[outcome] = [{key: each.get(key) for key in fields} for result in results for each in result[outcome]]
    await app.get(UserState).set(f"import:{import_id}", _KEY, history)


def histories(app: App) -> list[ExternalAgentConfigImportHistory]:
    """The latest first."""
    stored = app.get(UserState).all(_KEY).values()
    return sorted(stored, key=lambda each: (each["completedAtMs"], each["importId"]), reverse=True)
