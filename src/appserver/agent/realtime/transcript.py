"""What was said in a session: shown as it comes, and kept in the thread's history."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.runtime.clock import new_id, now_ms
from appserver.threads import records

if TYPE_CHECKING:
    from appserver.threads.live import LiveThread

MAX_UNHANDED_SEGMENTS = 100


class Transcript:
    def __init__(self, thread: LiveThread, session_id: str) -> None:
        self._thread, self._session_id = thread, session_id
        # By role and the API's item id: the user's words arrive late, in the middle of the answer to them.
        self._open: dict[tuple[str, str], dict[str, Any]] = {}
        self._unhanded: list[dict[str, Any]] = []

    def mark(self, kind: str, **fields: Any) -> None:
        self._complete(self._start(kind, **fields))

    def hear(self, role: str, source: str, delta: str) -> None:
        self._extend(self._segment(role, source), delta)
        self._thread.notify("thread/realtime/transcript/delta", {"role": role, "delta": delta})

    def finish(self, role: str, source: str, text: str) -> None:
        segment = self._segment(role, source)
        if text.startswith(segment["text"]) and (rest := text[len(segment["text"]) :]):
            self._extend(segment, rest)
        segment["text"] = text
        self._complete(self._open.pop((role, source)))
        self._thread.notify("thread/realtime/transcript/done", {"role": role, "text": text})

    def close(self, outcome: str) -> None:
        for segment in self._open.values():
            self._complete(segment)
        self.mark("realtimeSessionClosed", outcome=outcome)

    def take_unhanded(self) -> list[dict[str, str]]:
        """What was said since the last hand-off."""
        segments, self._unhanded = self._unhanded, []
        return [{"role": each["role"], "text": each["text"]} for each in segments if each["text"].strip()]

    def _segment(self, role: str, source: str) -> dict[str, Any]:
        if (role, source) not in self._open:
            self._open[role, source] = segment = self._start("transcriptSegment", role=role, text="")
            self._unhanded = [*self._unhanded[1 - MAX_UNHANDED_SEGMENTS :], segment]
        return self._open[role, source]

    def _extend(self, segment: dict[str, Any], delta: str) -> None:
        segment["text"] += delta
        self._thread.notify("thread/realtime/item/transcript/delta", {"itemId": segment["id"], "delta": delta})

    def _start(self, kind: str, **fields: Any) -> dict[str, Any]:
        item = {"id": new_id(), "realtimeSessionId": self._session_id, "observedAtMs": now_ms(), "type": kind, **fields}
        self._thread.notify("thread/realtime/item/started", {"item": item})
        return item

    def _complete(self, item: Any) -> None:
        self._thread.commit(records.RealtimeItem(item))
        self._thread.notify("thread/realtime/item/completed", {"item": item})
