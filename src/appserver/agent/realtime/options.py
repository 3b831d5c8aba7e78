"""The session that we ask the Realtime API for. No I/O."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.agent.prompts import prompt
from appserver.agent.tool import function
from appserver.providers.conversation import message, text_of

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.protocol.realtime import ThreadRealtimeStartParams
    from appserver.threads.live import LiveThread

VERSION = "v2"
DEFAULT_MODEL = "gpt-realtime-1.5"
SAMPLE_RATE = 24_000
DELEGATE, STAY_SILENT = "background_agent", "remain_silent"
MAX_CONTEXT_CHARS = 12_000
MAX_INITIAL_ITEMS, MAX_INITIAL_CHARS = 128, 32_768

_FIRST_VOICES = "juniper maple spruce ember vale breeze arbor sol cove"
_LATER_VOICES = "marin aube bubbie haetsal hanul himari leher miko neer porto rindo rio rivage selva sonna tinta viola"
VOICES: Any = {
    "v1": _FIRST_VOICES.split(),
    "v2": ["alloy", "ash", "ballad", "coral", "echo", "sage", "shimmer", "verse", "marin", "cedar"],
    "v3": f"{_FIRST_VOICES} {_LATER_VOICES}".split(),
    "defaultV1": "cove",
    "defaultV2": "marin",
}
_TOOLS = [
    function(
        DELEGATE,
        "Gives a task to the coding agent, or changes the task that it is working on.",
        {"prompt": {"type": "string", "description": "What the user wants, in their own words."}},
        ["prompt"],
    ),
    function(STAY_SILENT, "Ends your turn without speaking, when nothing needs to be said.", {}),
]


class RealtimeError(Exception):
    """Ends a session, or keeps one from starting. The client reads it in `thread/realtime/error`."""


def describe(thread: LiveThread, config: Config, params: ThreadRealtimeStartParams) -> dict[str, Any]:
    if (version := params.get("version") or config.get("realtime", "version", default=VERSION)) != VERSION:
        raise RealtimeError(f"realtime {version} is not supported: only {VERSION}, the public Realtime API, is")
    voice = params.get("voice") or config.get("realtime", "voice", default=VOICES["defaultV2"])
    if voice not in VOICES[VERSION]:
        supported = ", ".join(VOICES[VERSION])
        raise RealtimeError(f"realtime voice `{voice}` is not supported for {VERSION}; supported voices: {supported}")
    initial = params.get("initialItems") or ()
    if len(initial) > MAX_INITIAL_ITEMS or sum(len(item["text"]) for item in initial) > MAX_INITIAL_CHARS:
        raise RealtimeError(f"initialItems is limited to {MAX_INITIAL_ITEMS} items and {MAX_INITIAL_CHARS} characters")
    pcm = {"type": "audio/pcm", "rate": SAMPLE_RATE}
    heard = {"format": pcm, "transcription": {"model": "gpt-4o-mini-transcribe"}}
    if config.get("realtime", "type") == "transcription":
        return {"type": "transcription", "audio": {"input": heard}}
    turn_taking = {"type": "server_vad", "interrupt_response": True, "create_response": True}
    return {
        "type": "realtime",
        "model": params.get("model") or config.get("experimental_realtime_ws_model", default=DEFAULT_MODEL),
        "instructions": _instructions(thread, config, params),
        "output_modalities": [params["outputModality"]],
        "audio": {
            "input": heard | {"noise_reduction": {"type": "near_field"}, "turn_detection": turn_taking},
            "output": {"format": pcm, "voice": voice},
        },
        "tools": [{key: value for key, value in tool.items() if key != "strict"} for tool in _TOOLS],
        "tool_choice": "auto",
    }


def said(role: str, text: str) -> dict[str, Any]:
    # The Realtime API calls the developer `system`.
    return {"type": "conversation.item.create", "item": message("system" if role == "developer" else role, text)}


def _instructions(thread: LiveThread, config: Config, params: ThreadRealtimeStartParams) -> str:
    # A null prompt means none, and only its absence means ours.
    parts = [config.get("experimental_realtime_ws_backend_prompt") or params.get("prompt", prompt("voice"))]
    if params.get("includeStartupContext") is not False:
        parts.append(config.get("experimental_realtime_ws_startup_context", default=_context(thread)))
    return "\n\n".join(filter(None, parts))


def _context(thread: LiveThread) -> str:
    spoken = (item for item in thread.history.context[-200:] if item.get("role") in ("user", "assistant"))
    # Standing context, such as the user's instruction files, comes in tags.
    lines = [f"{item['role']}: {text[:2000]}" for item in spoken if not (text := text_of(item)).startswith("<")]
    recent = "\n".join(lines)[-MAX_CONTEXT_CHARS:]
    return f"<startup_context>\nThe project is in {thread.settings.cwd}.\n{recent}\n</startup_context>"
