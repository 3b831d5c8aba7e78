"""thread/realtime/* against a fake of the Realtime API."""

import asyncio
import contextlib
import email
import json

import pytest
from pydantic import TypeAdapter
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from appserver.protocol.errors import RpcError
from appserver.testing import HttpReply, respond, stall, text
from support.limits import Capped
from support.reference import REFERENCE
from support.tls import new_authority

AUDIO = {"data": "AAECAw==", "sampleRate": 24000, "numChannels": 1}


class FakeRealtime:
    def __init__(self):
        self.socket, self.refusal, self.log = None, None, []
        self._arrived = asyncio.Queue()

    def admit(self, connection, request):
        return self.refusal and connection.respond(*self.refusal)

    async def serve(self, socket):
        self.socket = socket
        self._arrived.put_nowait({"type": "connected"})
        with contextlib.suppress(ConnectionClosed):
            async for data in socket:
                self.log.append(event := json.loads(data))
                if event["type"] == "session.update":
                    await self.send("session.updated", session={"id": "sess_1", "instructions": ""})
                self._arrived.put_nowait(event)

    async def send(self, kind, **fields):
        await self.socket.send(json.dumps({"type": kind, **fields}))

    async def next(self, containing):
        async with asyncio.timeout(20):
            while containing not in json.dumps(event := await self._arrived.get()):
                pass
        return event

    async def delegate(self, call_id, prompt):
        item = {"type": "function_call", "id": f"item_{call_id}", "call_id": call_id, "name": "background_agent"}
        await self.send("conversation.item.done", item=item | {"arguments": json.dumps({"prompt": prompt})})

    async def hear(self, words):
        await self.send("conversation.item.input_audio_transcription.completed", transcript=words, item_id=words)


@pytest.fixture
async def api(rig, request):
    fake = FakeRealtime()
    async with serve(fake.serve, "127.0.0.1", 0, process_request=fake.admit) as listener:
        port = listener.sockets[0].getsockname()[1]
        rig.configure(f'experimental_realtime_ws_base_url = "ws://127.0.0.1:{port}"', 'env_key = "KEY"')
        yield fake
    if not request.config.getoption("--reference"):
        from openai.types.realtime import RealtimeClientEventParam

        events = TypeAdapter(list[RealtimeClientEventParam])
        assert len(events.validate_python(fake.log)) == len(fake.log)


@pytest.fixture
async def server(rig, api):
    return await rig.start(env={"KEY": "sk-realtime"})


async def start(server, thread=None, **params):
    thread, since = thread or await server.thread(), len(server.log)
    await server("thread/realtime/start", {"threadId": thread, "outputModality": "audio", **params})
    await server.event("thread/realtime/started", since)
    return thread


async def test_audio_and_text_go_in_and_transcripts_and_audio_come_out(server, api):
    thread = await server.thread()
    await server.turn(thread, "earlier words")
    await start(server, thread, voice="cedar", model="voice-model", prompt="Be brief.")
    session = (await api.next("session.update"))["session"]
    assert session["instructions"].startswith("Be brief.") and "earlier words" in session["instructions"]
    assert (session["audio"]["output"]["voice"], session["output_modalities"]) == ("cedar", ["audio"])
    assert api.socket.request.path == "/v1/realtime?model=voice-model"
    assert api.socket.request.headers["authorization"] == "Bearer sk-realtime"
    await server("thread/realtime/appendAudio", {"threadId": thread, "audio": AUDIO})
    assert (await api.next("input_audio_buffer.append"))["audio"] == AUDIO["data"]
    await server("thread/realtime/appendText", {"threadId": thread, "text": "typed"})
    assert (await api.next("typed"))["item"]["content"] == [{"type": "input_text", "text": "[USER] typed"}]
    await api.send("input_audio_buffer.speech_started", item_id="a")
    await api.send("conversation.item.input_audio_transcription.delta", delta="hel", item_id="a")
    await api.send("conversation.item.input_audio_transcription.completed", transcript="hello", item_id="a")
    await api.socket.send("not JSON")
    await api.send("response.output_audio.delta", delta="BAUG", item_id="b")
    await api.send("response.output_audio_transcript.delta", delta="hi", item_id="b")
    await api.send("response.output_audio_transcript.done", transcript="hi", item_id="b")
    await server.event("thread/realtime/transcript/done", role="assistant", text="hi")
    await server("thread/realtime/stop", {"threadId": thread})
    assert (await server.event("thread/realtime/closed"))["reason"] == "requested"
    await asyncio.wait_for(api.socket.wait_closed(), 20)
    assert server.events("thread/realtime/itemAdded")[0]["item"]["type"] == "input_audio_buffer.speech_started"
    assert [each["delta"] for each in server.events("thread/realtime/transcript/delta")] == ["hel", "hi"]
    assert [each["delta"] for each in server.events("thread/realtime/item/transcript/delta")] == ["hel", "lo", "hi"]
    (audio,) = (each["audio"] for each in server.events("thread/realtime/outputAudio/delta"))
    assert (audio["data"], audio["sampleRate"], audio["itemId"]) == ("BAUG", 24000, "b")
    begun, done = (server.events(f"thread/realtime/item/{stage}") for stage in ("started", "completed"))
    assert [each["item"]["id"] for each in begun] == [each["item"]["id"] for each in done]
    assert [each["item"].get("text") for each in done] == [None, "hello", "hi", None]


async def test_a_hand_off_runs_a_turn_and_a_second_one_steers_it(server, api, model):
    go_on = asyncio.Event()
    model.will(stall(text("Working."), until=go_on), respond(text("Fixed.")))
    thread = await start(server, realtimeStartInstructions="Mind the voice.")
    await api.hear("fix <it>")
    await api.delegate("c1", "fix <it>")
    await server.event("item/agentMessage/delta")
    await api.delegate("c2", "and test it")
    assert (await api.next("function_call_output"))["item"]["call_id"] == "c2"
    await api.next("response.create")
    await api.send("response.done", response={"id": "r1"})
    go_on.set()
    await api.next("[BACKEND] Fixed.")
    assert (await api.next("function_call_output"))["item"]["call_id"] == "c1"
    await api.next("response.create")
    await server.event("turn/completed", threadId=thread)
    assert len(server.events("turn/started")) == 1
    sent = json.dumps(model.requests[-1]["input"])
    assert "<input>fix &lt;it&gt;</input>" in sent and "and test it" in sent and "Mind the voice." in sent
    request = server.events("thread/realtime/itemAdded")[0]["item"]
    assert (request["type"], request["active_transcript"]) == (
        "handoff_request",
        [{"role": "user", "text": "fix <it>"}],
    )


async def test_speech_waits_for_the_response_that_is_under_way(server, api):
    thread = await start(server)
    await api.send("response.created", response={"id": "r1"})
    await api.hear("marker")
    await server.event("thread/realtime/transcript/done")
    await server("thread/realtime/appendSpeech", {"threadId": thread, "text": "news"})
    await api.next("[BACKEND] news")
    await server("thread/realtime/appendAudio", {"threadId": thread, "audio": AUDIO})
    await api.next("input_audio_buffer.append")
    assert {"type": "response.create"} not in api.log
    await api.send("response.done", response={"id": "r1"})
    await api.next("response.create")


async def test_a_client_may_manage_hand_offs_or_take_them_as_items(server, api):
    thread = await start(server, clientManagedHandoffs=True)
    await server.turn(thread)
    await server("thread/realtime/appendText", {"threadId": thread, "text": "marker"})
    await api.next("marker")
    assert "[BACKEND] ok" not in json.dumps(api.log)
    await server("thread/realtime/stop", {"threadId": thread})
    await server.event("thread/realtime/closed")
    await start(server, thread, codexResponsesAsItems=True, codexResponseItemPrefix="Quietly:")
    await server.turn(thread)
    assert (await api.next("Quietly:"))["item"]["content"][0]["text"].endswith("[BACKEND] ok")


@pytest.mark.differs("Codex 0.173.0 passes on no last words of a v2 session")
async def test_the_last_words_reach_the_next_turn(server, api, model):
    thread = await start(server, flushTranscriptTailOnSessionEnd=True, realtimeEndInstructions="Voice is off.")
    await api.hear("one more thing")
    await server.event("thread/realtime/transcript/done")
    await server("thread/realtime/stop", {"threadId": thread})
    await server.turn(thread)
    (sent,) = map(json.dumps, model.requests)
    assert "one more thing" in sent and "Voice is off." in sent


async def test_errors_and_closes(server, api):
    thread = await start(server)
    await api.send("error", error={"message": "boom"})
    assert (await server.event("thread/realtime/error"))["message"] == "boom"
    await server.event("thread/realtime/closed", reason="error")
    await start(server, thread)
    await api.socket.close()
    await server.event("thread/realtime/closed", reason="transport_closed")
    await server("thread/realtime/appendText", {"threadId": thread, "text": "late"})
    assert (await server.event("error"))["error"]["message"] == "conversation is not running"
    await server("thread/realtime/stop", {"threadId": thread})
    await server.event("thread/realtime/closed", reason="requested")
    api.refusal = 401, "wrong key"
    for params, message in (({"voice": "cove"}, "voice `cove` is not supported"), ({}, "401")):
        since = len(server.log)
        await server("thread/realtime/start", {"threadId": thread, "outputModality": "audio", **params})
        assert message in (await server.event("thread/realtime/error", since))["message"]


async def test_webrtc_relays_the_sdp_and_joins_the_call(server, api, model):
    model.routes["POST /v1/realtime/calls"] = HttpReply(b"v=answer\r\n", 201, {"location": "/v1/realtime/calls/rtc_1"})
    await start(server, transport={"type": "webrtc", "sdp": "v=offer\r\n"}, prompt="Be brief.")
    assert (await server.event("thread/realtime/sdp"))["sdp"] == "v=answer\r\n"
    (call,) = (each for each in model.received if each.path == "/v1/realtime/calls")
    form = email.message_from_bytes(f"content-type: {call.headers['content-type']}\r\n\r\n".encode() + call.body)
    offer, session = (part.get_payload() for part in form.get_payload())
    assert offer == "v=offer\r\n" and json.loads(session)["instructions"].startswith("Be brief.")
    await api.next("connected")
    assert api.socket.request.path.endswith("call_id=rtc_1")


async def test_voices(server):
    voices = (await server("thread/realtime/listVoices", {}))["voices"]
    assert voices["defaultV2"] in voices["v2"] and voices["defaultV1"] in voices["v1"] and len(voices["v3"]) == 26


@pytest.mark.differs("Codex asks for no response to text, and passes on audio in any format")
async def test_a_text_session_answers_text_sent_right_behind_its_start(server, api):
    thread = await server.thread()
    initial = [{"role": "developer", "text": "first"}]
    server.send("thread/realtime/start", {"threadId": thread, "outputModality": "text", "initialItems": initial})
    await server("thread/realtime/appendText", {"threadId": thread, "text": "second"})
    await api.next("response.create")
    assert [event["type"] for event in api.log] == [
        "session.update",
        *["conversation.item.create"] * 2,
        "response.create",
    ]
    await api.send("response.output_text.done", text="answer", item_id="a")
    await server.event("thread/realtime/transcript/done", text="answer")
    with pytest.raises(RpcError, match="24000 Hz"):
        await server("thread/realtime/appendAudio", {"threadId": thread, "audio": AUDIO | {"sampleRate": 48000}})


@pytest.mark.differs("Codex lists only the frames of its v3 sessions")
async def test_what_was_said_is_listed_after_a_restart(rig, server, api):
    thread = await start(server, realtimeSessionId="mine")
    for words in ("one", "two", "three"):
        await api.hear(words)
    await server.event("thread/realtime/transcript/done", text="three")
    await server.close()
    live = [each["item"] for each in server.events("thread/realtime/item/completed")]
    server = await rig.start()

    async def page(**params):
        return await server("thread/realtime/list", {"threadId": thread, **params})

    first = await page(limit=3)
    rest = await page(cursor=first["nextCursor"])
    entries = first["data"] + rest["data"]
    assert [entry["item"] for entry in entries] == live and len(live) == 5 and rest["nextCursor"] is None
    assert (await page(afterPosition=entries[2]["position"]))["data"] == entries[3:]
    assert (await page(snapshotEnd=entries[2]["position"]))["data"] == entries[:2]
    assert (await page(eventId=live[1]["id"], sessionId="mine"))["data"] == entries[1:2]
    assert (await page(sessionId="other"))["data"] == (await page(toObservedAtMs=1))["data"] == []
    assert (await page(eventId="unknown"))["coverage"] == "pending"
    with pytest.raises(RpcError, match="invalid realtime cursor"):
        await page(cursor="x")
    await server.close()
    codex = await rig.start(command=REFERENCE, env={"KEY": "sk-realtime"})
    await codex("thread/resume", {"threadId": thread})
    assert (await codex.turn(thread))["status"] == "completed"


@pytest.mark.differs("Codex lists only the frames of its v3 sessions")
async def test_the_list_and_the_timeline_agree_through_a_revert(server, api):
    async def spoken():
        listed = (await server("thread/realtime/list", on))["data"]
        timeline = [each for each in (await server("thread/timeline/list", on))["data"] if each["type"] == "realtime"]
        assert [each["item"] for each in listed] == [each["item"] for each in timeline]
        return [each["item"]["text"] for each in listed if "text" in each["item"]]

    on = {"threadId": await start(server)}
    await api.hear("before")
    await server.event("thread/realtime/transcript/done", text="before")
    turn = await server.turn(on["threadId"], "long " * 20_000)
    await api.hear("after")
    await server.event("thread/realtime/transcript/done", text="after")
    assert await spoken() == ["before", "after"]
    await server("thread/revert", on | {"beforeTurnId": turn["id"]})
    assert await spoken() == ["before"]


@pytest.mark.differs("our own limits")
async def test_too_much_text_is_refused_or_cut(server, api, model):
    capped, thread = Capped(server), await server.thread()
    for items in ([{"role": "user", "text": "a"}] * 129, [{"role": "user", "text": "a" * 32_769}]):
        since = len(server.log)
        await server("thread/realtime/start", {"threadId": thread, "outputModality": "audio", "initialItems": items})
        assert "128 items and 32768" in (await server.event("thread/realtime/error", since))["message"]
    model.will(respond(text("~" * 2**20)))
    with capped.quickly():
        await server.turn(await start(server))
    assert json.dumps(await api.next("[BACKEND] ~")).count("~") == 4000


@pytest.mark.differs("our own limits")
async def test_too_much_audio_is_refused(server, api):
    thread = await start(server)
    api.socket.transport.pause_reading()

    def append(size):
        return server("thread/realtime/appendAudio", {"threadId": thread, "audio": AUDIO | {"data": "A" * size}})

    await (capped := Capped(server)).refuses("15 MiB", append(15 * 2**20 + 4))
    with capped.quickly(), pytest.raises(RpcError, match="not keeping up") as refusal:
        for _ in range(16):
            await append(2**23)
    assert refusal.value.code == -32001
    api.socket.transport.abort()


@pytest.mark.parametrize("variable", ["CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "UNRELATED"])
async def test_the_socket_trusts_the_certificates_that_requests_do(rig, tmp_path, variable):
    root, tls = new_authority(tmp_path)
    async with serve(FakeRealtime().serve, "127.0.0.1", 0, ssl=tls) as listener:
        port = listener.sockets[0].getsockname()[1]
        rig.configure(f'experimental_realtime_ws_base_url = "wss://127.0.0.1:{port}"', 'env_key = "KEY"')
        server = await rig.start(env={"KEY": "sk-realtime", variable: root})
        await server("thread/realtime/start", {"threadId": await server.thread(), "outputModality": "audio"})
        await server.event(f"thread/realtime/{'error' if variable == 'UNRELATED' else 'started'}")
