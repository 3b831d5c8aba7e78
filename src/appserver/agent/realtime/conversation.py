"""A thread's realtime conversation, as a client drives it."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from appserver.agent.realtime.options import SAMPLE_RATE, said
from appserver.agent.realtime.session import Session
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.runtime.clock import new_id

if TYPE_CHECKING:
    from appserver.protocol.realtime import ThreadRealtimeAudioChunk, ThreadRealtimeStartParams
    from appserver.threads.live import LiveThread

# The API's own limit for one chunk.
MAX_AUDIO_CHARS = 15 << 20


class Conversation:
    def __init__(self, thread: LiveThread) -> None:
        self._thread = thread
        self._session: Session | None = None

    def start(self, params: ThreadRealtimeStartParams) -> None:
        self._session = Session(self._thread, params)

    async def stop(self) -> bool:
        """True when a session ended, and so has told the client."""
        session, self._session = self._session, None
        if not session or session.task.done():
            return False
        session.task.cancel()
        await asyncio.wait([session.task])
        return session.has_begun

    async def aclose(self) -> None:
        await self.stop()

    def add_audio(self, audio: ThreadRealtimeAudioChunk) -> None:
        if (audio["sampleRate"], audio["numChannels"]) != (SAMPLE_RATE, 1) or len(audio["data"]) > MAX_AUDIO_CHARS:
            raise RpcError(f"audio must be mono 16-bit PCM at {SAMPLE_RATE} Hz, in chunks of at most 15 MiB")
        if session := self._running():
            session.uplink.send({"type": "input_audio_buffer.append", "audio": audio["data"]})

    def add_text(self, role: str, text: str) -> None:
        if session := self._running():
            session.uplink.send(said(role, f"[USER] {text}" if role == "user" else text))
            # In a spoken session, the end of the user's speech asks for the response.
            if role == "user" and session.params["outputModality"] == "text":
                session.uplink.ask_for_response()

    def speak(self, text: str) -> None:
        if (session := self._running()) and text.strip():
            session.uplink.send(said("user", f"[BACKEND] {text}"))
            session.uplink.ask_for_response()

    def _running(self) -> Session | None:
        if self._session and not self._session.task.done():
            self._session.uplink.check_room()
            return self._session
        # Clients send input without waiting for answers, so Codex reports this as it does a turn's errors.
        error = TurnFailure("conversation is not running", "badRequest").view()
        self._thread.notify("error", {"error": error, "willRetry": False, "turnId": new_id()})
        return None
