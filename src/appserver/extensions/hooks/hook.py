"""One hook, read from its declaration."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from appserver.config.settings import version_of
from appserver.config.shapes import Count, WrongValue, checked
from appserver.config.tables import without_nulls
from appserver.extensions.documents import Json
from appserver.extensions.plugins.variables import expanded

if TYPE_CHECKING:
    from appserver.protocol.hooks import HookSource

# In the order that clients list them.
EVENTS = (
    *("PreModelRequest", "PostModelRequest", "PreToolUse", "PermissionRequest", "PostToolUse", "PreCompact"),
    *("PostCompact", "SessionStart", "SessionEnd", "UserPromptSubmit", "SubagentStart", "SubagentStop", "Stop"),
    "Interrupt",
)
ADD_CONTEXT = ("PreToolUse", "PostToolUse", "SessionStart", "UserPromptSubmit", "SubagentStart")
DEFAULT_CONTEXT_TOKENS = 2500
_UNMATCHED = ("PreModelRequest", "PostModelRequest", "UserPromptSubmit", "Stop", "Interrupt")
# The user is waiting for the end that these announce.
_HURRIED = ("SessionEnd", "Interrupt")
_HURRIED_MAX_SECONDS = 3
_NAMES = re.compile(r"[A-Za-z0-9_|]+")

_HANDLER = {
    **dict.fromkeys(("type", "command", "server", "tool", "statusMessage"), str),
    "timeout": Count,
    "additionalContextLimit": Count,
    "async": bool,
    "input": {},
}
_SHAPE = {event: [{"matcher": str, "hooks": [_HANDLER]}] for event in EVENTS}


def words(event: str, separator: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", separator, event).lower()


def _as_hashed(value: Any) -> Any:
    """Codex's hash sees a number in a tool's input as its JSON library holds it."""
    if isinstance(value, dict):
        return {key: _as_hashed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_hashed(each) for each in value]
    return {"$serde_json::private::Number": str(value)} if type(value) in (int, float) else value


class Origin(NamedTuple):
    """A file that declares hooks."""

    path: str
    # The start of its hooks' keys.
    key: str
    source: HookSource
    managed: bool = False
    plugin_id: str | None = None
    env: dict[str, str] | None = None


class Hook(NamedTuple):
    origin: Origin
    key: str
    event: str
    matcher: str | None
    # The declaration with its defaults filled in: what the user's trust covers.
    handler: Json
    context_tokens: int | None
    order: int = 0
    enabled: bool = True
    trust: str = "untrusted"
    # The hash of its plugin's files: as the user trusted them, and as they are.
    trusted_content: str | None = None
    content: str | None = None

    @property
    def hash(self) -> str:
        matcher = {} if self.matcher is None else {"matcher": self.matcher}
        handler = self.handler | ({"input": _as_hashed(self.handler["input"])} if "input" in self.handler else {})
        return version_of({"event_name": words(self.event, "_"), "hooks": [handler], **matcher})

    @property
    def command(self) -> str:
        return expanded(self.handler["command"], self.origin.env or {})

    @property
    def in_background(self) -> bool:
        return bool(self.handler.get("async")) and self.event != "SessionEnd"

    def matches(self, subjects: Sequence[str]) -> bool:
        if not self.matcher or self.matcher == "*":
            return True
        if _NAMES.fullmatch(self.matcher):
            return any(name in subjects for name in self.matcher.split("|"))
        return any(re.search(self.matcher, subject) for subject in subjects)

    def summary(self) -> Json:
        """What the list of hooks and the report of a run have in common."""
        return {
            "eventName": self.event[0].lower() + self.event[1:],
            "handlerType": "command" if "command" in self.handler else "mcpTool",
            "statusMessage": self.handler.get("statusMessage"),
            "sourcePath": self.origin.path,
            "source": self.origin.source,
            "displayOrder": self.order,
        }

    def view(self) -> Any:
        if "command" in self.handler:
            kind = {"command": self.command, "async": self.in_background}
        else:
            kind = {"server": self.handler["server"], "tool": self.handler["tool"]}
        return {
            "key": self.key,
            **self.summary(),
            **kind,
            "matcher": self.matcher,
            "timeoutSec": self.handler["timeout"],
            "additionalContextLimit": self.context_tokens,
            "pluginId": self.origin.plugin_id,
            "environmentId": None,
            "enabled": self.enabled,
            "isManaged": self.origin.managed,
            "currentHash": f"{self.hash}/{self.content}" if self.content else self.hash,
            "trustStatus": self.trust,
        }


def read_hooks(origin: Origin, events: Json, warnings: list[str]) -> Iterator[Hook]:
    """An event with a fault is reported, and hides no other."""
    for event in EVENTS:
        try:
            groups = checked(without_nulls({event: events.get(event) or []}), _SHAPE, None)[event]
        except (WrongValue, RecursionError) as error:
            warnings.append(f"failed to parse hooks config {origin.path}: {error}")
            continue
        for group_index, group in enumerate(groups):
            matcher = None if event in _UNMATCHED else group.get("matcher")
            try:
                re.compile("" if matcher in (None, "*") else str(matcher))
            except (re.error, RecursionError, OverflowError) as error:
                warnings.append(f'invalid matcher "{matcher}" in {origin.path}: {error}')
                continue
            for index, declared in enumerate(group.get("hooks", ())):
                if handler := _normalized(event, declared, origin.path, warnings):
                    limit = declared.get("additionalContextLimit") if event in ADD_CONTEXT else None
                    key = f"{origin.key}:{words(event, '_')}:{group_index}:{index}"
                    yield Hook(origin, key, event, matcher, handler, limit)


def _normalized(event: str, declared: Json, path: str, warnings: list[str]) -> Json | None:
    handler: Json = {"type": (kind := declared.get("type"))}
    if kind == "command" and declared.get("command", "").strip():
        handler |= {"command": declared["command"], "async": declared.get("async", False)}
    elif kind == "mcp_tool" and event != "SessionEnd" and declared.get("server") and declared.get("tool"):
        handler |= {"server": declared["server"], "tool": declared["tool"], "input": declared.get("input", {})}
    else:
        lack = "SessionEnd MCP hooks are not supported" if event == "SessionEnd" else "it needs a server and a tool"
        reasons = {"command": f"empty hook command in {path}", "mcp_tool": f"MCP tool hook in {path}: {lack}"}
        warnings.append(
            "skipping " + reasons.get(str(kind), f"{kind} hook in {path}: {kind} hooks are not supported yet")
        )
        return None
    handler["timeout"] = max(1, declared.get("timeout", 1 if event in _HURRIED else 600))
    if event in _HURRIED and handler["timeout"] > _HURRIED_MAX_SECONDS:
        handler["timeout"] = _HURRIED_MAX_SECONDS
        warnings.append(f"clamping {event} hook timeout to {_HURRIED_MAX_SECONDS}s in {path}")
    if event == "SessionEnd" and handler["async"]:
        warnings.append(f"running async SessionEnd hook synchronously in {path}")
    if "statusMessage" in declared:
        handler["statusMessage"] = declared["statusMessage"]
    if (limit := declared.get("additionalContextLimit")) is not None and kind == "command":
        if event not in ADD_CONTEXT:
            reason = "this event cannot emit additionalContext"
            warnings.append(f"ignoring additionalContextLimit for {event} hook in {path}: {reason}")
        elif limit != DEFAULT_CONTEXT_TOKENS:
            handler["additionalContextLimit"] = limit
    return handler
