"""Talking with a thread by voice."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.agent.realtime import listing
from appserver.agent.realtime.conversation import Conversation
from appserver.agent.realtime.options import VOICES
from appserver.protocol.errors import RpcError
from appserver.rpc.methods import Context, method
from appserver.scopes.keys import THREAD
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.protocol.realtime import (
        ThreadRealtimeAppendAudioParams,
        ThreadRealtimeAppendAudioResponse,
        ThreadRealtimeAppendSpeechParams,
        ThreadRealtimeAppendSpeechResponse,
        ThreadRealtimeAppendTextParams,
        ThreadRealtimeAppendTextResponse,
        ThreadRealtimeListParams,
        ThreadRealtimeListResponse,
        ThreadRealtimeListVoicesParams,
        ThreadRealtimeListVoicesResponse,
        ThreadRealtimeStartParams,
        ThreadRealtimeStartResponse,
        ThreadRealtimeStopParams,
        ThreadRealtimeStopResponse,
    )


def _conversation(ctx: Context, thread_id: str) -> Conversation:
    return ctx.app.get(Threads).live(thread_id).get(Conversation)


@method("thread/realtime/start", scope=THREAD, experimental=True)
async def start(ctx: Context, params: ThreadRealtimeStartParams) -> ThreadRealtimeStartResponse:
    """Open a realtime session for a thread, in place of any other. Notifications say how it goes."""
    if (transport := params.get("transport")) and transport["type"] == "existingCall":
        for field in ("prompt", "model", "voice"):
            if params.get(field):
                raise RpcError(f"existingCall transport does not support {field}")
    await ctx.app.get(Threads).live(params["threadId"]).history.restored()
    await _conversation(ctx, params["threadId"]).stop()
    _conversation(ctx, params["threadId"]).start(params)
    return {}


@method("thread/realtime/appendAudio", scope=THREAD, experimental=True)
def append_audio(ctx: Context, params: ThreadRealtimeAppendAudioParams) -> ThreadRealtimeAppendAudioResponse:
    """Send a chunk of the user's speech."""
    _conversation(ctx, params["threadId"]).add_audio(params["audio"])
    return {}


@method("thread/realtime/appendText", scope=THREAD, experimental=True)
def append_text(ctx: Context, params: ThreadRealtimeAppendTextParams) -> ThreadRealtimeAppendTextResponse:
    """Add a written message to the realtime session."""
    _conversation(ctx, params["threadId"]).add_text(params["role"], params["text"])
    return {}


@method("thread/realtime/appendSpeech", scope=THREAD, experimental=True)
def append_speech(ctx: Context, params: ThreadRealtimeAppendSpeechParams) -> ThreadRealtimeAppendSpeechResponse:
    """Give the realtime model something to tell the user."""
    _conversation(ctx, params["threadId"]).speak(params["text"])
    return {}


@method("thread/realtime/stop", scope=THREAD, experimental=True)
async def stop(ctx: Context, params: ThreadRealtimeStopParams) -> ThreadRealtimeStopResponse:
    """End the thread's realtime session. A turn that it started goes on."""
    thread = ctx.app.get(Threads).live(params["threadId"])
    if not await thread.get(Conversation).stop():
        ctx.after(lambda: thread.notify("thread/realtime/closed", {"reason": "requested"}))
    return {}


@method("thread/realtime/list", experimental=True)
async def list_items(ctx: Context, params: ThreadRealtimeListParams) -> ThreadRealtimeListResponse:
    """Page through what a thread's realtime sessions have stored."""
    return await listing.page(ctx.app.get(Threads), params)


@method("thread/realtime/listVoices", experimental=True)
def list_voices(ctx: Context, params: ThreadRealtimeListVoicesParams) -> ThreadRealtimeListVoicesResponse:
    """List the voices of each realtime version."""
    return {"voices": VOICES}
