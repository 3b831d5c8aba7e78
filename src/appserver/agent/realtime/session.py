"""One realtime session, from its connection to its `thread/realtime/closed`."""

from __future__ import annotations

import asyncio
import contextlib
from typing import TYPE_CHECKING, Any

import orjson
from websockets.exceptions import ConnectionClosedError

from appserver.agent.prompts import prompt
from appserver.agent.realtime import link, options
from appserver.agent.realtime.handoff import Handoffs, quoted
from appserver.agent.realtime.options import RealtimeError, said
from appserver.agent.realtime.transcript import Transcript
from appserver.agent.realtime.uplink import Uplink
from appserver.protocol.errors import RpcError, TurnFailure
from appserver.providers.conversation import message
from appserver.providers.decoding import expect
from appserver.providers.provider import Provider
from appserver.runtime.clock import new_id
from appserver.threads import records

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from appserver.protocol.realtime import ThreadRealtimeStartParams
    from appserver.threads.live import LiveThread

# The role that each event of a transcript belongs to, and the field that holds its text.
_WORDS = {
    "conversation.item.input_audio_transcription.delta": ("user", "delta"),
    "conversation.item.input_audio_transcription.completed": ("user", "transcript"),
    "response.output_audio_transcript.delta": ("assistant", "delta"),
    "response.output_audio_transcript.done": ("assistant", "transcript"),
    "response.output_text.delta": ("assistant", "delta"),
    "response.output_text.done": ("assistant", "text"),
}
_ENDED = "The voice conversation has ended. The user reads your messages again."


class Session:
    def __init__(self, thread: LiveThread, params: ThreadRealtimeStartParams) -> None:
        self._thread, self.params = thread, params
        self._id = params.get("realtimeSessionId") or new_id()
        self.uplink = Uplink()
        self._transcript = Transcript(thread, self._id)
        self._handoffs = Handoffs(thread, self.uplink, params)
        self._calls: set[str] = set()
        self.has_begun = False
        self.task = thread.spawn(self._run())

    async def _run(self) -> None:
        reason = "error"
        try:
            socket, opening = await self._connect()
            try:
                await self._converse(socket, opening)
            finally:
                await socket.close()
            reason = "transport_closed"
        except asyncio.CancelledError:
            reason = "requested"
        except (RealtimeError, TurnFailure, RpcError, OSError) as error:
            self._thread.notify("thread/realtime/error", {"message": str(error)})
        finally:
            if self.has_begun:
                self._end(reason)

    async def _connect(self) -> tuple[ClientConnection, list[dict[str, Any]]]:
        """The socket, and the events to send first."""
        thread, config = self._thread, self._thread.config()
        session = options.describe(thread, config, self.params)
        provider = Provider(thread.app, config, thread.settings.provider)
        endpoint = await link.find(provider, thread.origin.originator)
        endpoint.headers["x-session-id"] = self._id
        transport: Any = self.params.get("transport") or {"type": "websocket"}
        answer = None
        if transport["type"] == "webrtc":
            call_id, answer = await link.place_call(provider, endpoint, transport["sdp"], session)
            query = {"call_id": call_id}
        elif transport["type"] == "existingCall":
            query = {"call_id": transport["callId"]}
        else:
            query = {"model": session.pop("model")} if "model" in session else {"intent": "transcription"}
        # The call comes alive only when the client has the answer, so that cannot wait for the socket.
        if answer is not None:
            self._begin()
            thread.notify("thread/realtime/sdp", {"sdp": answer})
        opening = [] if "call_id" in query else [{"type": "session.update", "session": session}]
        opening += (said(item["role"], item["text"]) for item in self.params.get("initialItems") or ())
        return await link.open_socket(provider, endpoint, query), opening

    def _begin(self) -> None:
        self.has_begun = True
        self._thread.observers.append(self._handoffs.observe)
        configured = self._thread.config().get("experimental_realtime_start_instructions")
        self._instruct(self.params.get("realtimeStartInstructions") or configured or prompt("behind_a_voice"))
        self._transcript.mark("realtimeSessionStarted")
        self._thread.notify("thread/realtime/started", {"realtimeSessionId": self._id, "version": options.VERSION})

    def _end(self, reason: str) -> None:
        self._thread.observers.remove(self._handoffs.observe)
        # A full disk must not keep the client from hearing of the end.
        with contextlib.suppress(OSError):
            self._transcript.close("failed" if reason == "error" else "ended")
            if self.params.get("flushTranscriptTailOnSessionEnd") and (tail := self._transcript.take_unhanded()):
                self._add_context("user", "realtime_transcript", quoted(tail))
            self._instruct(self.params.get("realtimeEndInstructions") or _ENDED)
        self._thread.notify("thread/realtime/closed", {"reason": reason})

    def _instruct(self, text: str) -> None:
        self._add_context("developer", "realtime_conversation", text)

    def _add_context(self, role: str, tag: str, text: str) -> None:
        self._thread.commit(records.ContextAdded(None, message(role, f"<{tag}>\n{text}\n</{tag}>")))

    async def _converse(self, socket: ClientConnection, opening: list[dict[str, Any]]) -> None:
        if not self.has_begun:
            self._begin()
        pump = self._thread.spawn(self.uplink.pump(socket, opening))
        try:
            async for data in socket:
                # An event that makes no sense costs only itself.
                with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                    self._take(orjson.loads(data))
                await self._thread.room()
        except ConnectionClosedError as error:
            raise RealtimeError(f"the realtime connection was lost: {error}") from None
        finally:
            pump.cancel()

    def _take(self, event: Any) -> None:
        match kind := event["type"]:
            case "response.output_audio.delta":
                audio = {"data": expect(event["delta"], str), "sampleRate": options.SAMPLE_RATE, "numChannels": 1}
                audio |= {"samplesPerChannel": None, "itemId": expect(event.get("item_id") or "", str) or None}
                self._thread.notify("thread/realtime/outputAudio/delta", {"audio": audio})
            case _ if kind in _WORDS:
                role, field = _WORDS[kind]
                note = self._transcript.hear if field == "delta" else self._transcript.finish
                note(role, str(event.get("item_id")), expect(event[field], str))
            case "conversation.item.added":
                self._show(event["item"])
            case "input_audio_buffer.speech_started":
                self._show({"type": kind, "item_id": event.get("item_id")})
            case "conversation.item.done" if event["item"]["type"] == "function_call":
                self._take_call(event["item"])
            case "response.created":
                self.uplink.response_began()
            case "response.done" | "response.cancelled":
                self.uplink.response_ended()
                self._take_outcome(kind, event["response"])
            case "error" if event["error"].get("code") == "conversation_already_has_active_response":
                self.uplink.response_began(in_place_of_ours=True)
            case "error":
                raise RealtimeError(event["error"].get("message") or "the Realtime API failed without saying why")

    def _take_outcome(self, kind: str, response: Any) -> None:
        if kind == "response.cancelled" or response.get("status") == "cancelled":
            self._show({"type": "response.cancelled", "response_id": response.get("id")})
        elif response.get("status") == "failed":
            error = (response.get("status_details") or {}).get("error") or {}
            raise RealtimeError(error.get("message") or f"the realtime response failed: {error.get('code')}")

    def _take_call(self, item: Any) -> None:
        call_id = expect(item["call_id"], str)
        # The user cut an incomplete call short by speaking.
        if call_id in self._calls or item.get("status") == "incomplete":
            return
        self._calls.add(call_id)
        if item["name"] != options.DELEGATE:
            self.uplink.answer_call(call_id, "" if item["name"] == options.STAY_SILENT else "There is no such tool.")
            return
        request = expect(item["arguments"], str)
        with contextlib.suppress(ValueError, LookupError, TypeError):
            request = expect(orjson.loads(request)["prompt"], str)
        transcript = self._transcript.take_unhanded()
        if (spoken := {"role": "user", "text": request}) not in transcript:
            transcript.append(spoken)
        ids = {"handoff_id": call_id, "item_id": item.get("id")}
        self._show({"type": "handoff_request", **ids, "input_transcript": request, "active_transcript": transcript})
        self._thread.spawn(self._handoffs.delegate(call_id, request, transcript))

    def _show(self, item: Any) -> None:
        self._thread.notify("thread/realtime/itemAdded", {"item": item})
