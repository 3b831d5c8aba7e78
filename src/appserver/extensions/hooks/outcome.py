"""What a hook's exit code and output mean. No I/O."""

from __future__ import annotations

from typing import Any

import orjson

from appserver.extensions.documents import Json, table, trimmed
from appserver.extensions.hooks.hook import ADD_CONTEXT, words
from appserver.runtime.text import abridge

_STOPS = ("Stop", "SubagentStop")
_MAY_BLOCK = ("PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", *_STOPS)
_MAY_HALT = ("PostToolUse", "PreCompact", "PostCompact", "SessionStart", "UserPromptSubmit", *_STOPS)
_TEXT_IS_CONTEXT = ("SessionStart", "SubagentStart", "UserPromptSubmit")
_BLOCKING_EXIT_CODE = 2


class HookFailure(Exception):
    pass


class Outcome:
    def __init__(self, event: str, run_id: str) -> None:
        self.event, self.run_id = event, run_id
        self.status = "completed"
        self.entries: list[dict[str, str]] = []
        # Why it blocked or stopped.
        self.reason = ""
        self.context: str | None = None
        self.allows = False
        self.updated_input: Any = None

    def fail(self, message: str) -> None:
        self.status = "failed"
        self._note("error", message)

    def read(self, code: int, stdout: str, stderr: str) -> None:
        """Raises HookFailure."""
        text = stdout.removeprefix("\ufeff").strip()
        if code == _BLOCKING_EXIT_CODE and self.event in _MAY_BLOCK:
            self._block(stderr, "exited with code 2 but did not write a blocking reason to stderr")
        elif code:
            raise HookFailure(f"hook exited with code {code}: {abridge(stderr.strip(), 2000)}".removesuffix(": "))
        elif text.startswith(("{", "[")) or (text and self.event in _STOPS):
            try:
                answer = {**orjson.loads(text)}
            except (ValueError, TypeError):
                raise HookFailure(f"hook returned invalid {words(self.event, '-')} JSON output") from None
            self._read_answer(answer)
        elif self.event in _TEXT_IS_CONTEXT:
            self._add_context(text)

    def _read_answer(self, answer: Json) -> None:
        specific = table(answer.get("hookSpecificOutput"))
        self._note("warning", answer.get("systemMessage"))
        self._add_context(specific.get("additionalContext"))
        halts = answer.get("continue") is False
        if halts and self.event in _MAY_HALT:
            self.status = "stopped"
            self._note("stop", answer.get("stopReason"))
            self.reason = trimmed(answer.get("reason")) or trimmed(answer.get("stopReason")) or "A hook stopped this."
        elif self.event == "PermissionRequest":
            self._read_permission(table(specific.get("decision")))
        elif self.event == "PreToolUse" and specific.get("permissionDecision") == "deny":
            lack = "returned permissionDecision:deny without a non-empty permissionDecisionReason"
            self._block(specific.get("permissionDecisionReason"), lack)
        elif answer.get("decision") == "block" and self.event in _MAY_BLOCK:
            self._block(answer.get("reason"), "returned decision:block without a non-empty reason")
        elif self.event == "PreToolUse":
            decision, updated = specific.get("permissionDecision"), specific.get("updatedInput")
            if halts:
                raise HookFailure("PreToolUse hook returned unsupported continue:false")
            if updated is not None and decision != "allow":
                raise HookFailure("PreToolUse hook returned updatedInput without permissionDecision:allow")
            if decision and updated is None:
                raise HookFailure(f"PreToolUse hook returned unsupported permissionDecision:{decision}")
            self.updated_input = updated

    def _read_permission(self, decision: Json) -> None:
        if decision.get("behavior") == "deny":
            self._block(trimmed(decision.get("message")) or "PermissionRequest hook denied approval", "")
            return
        # A yes that depends on one of these is not a yes to the request as it stands.
        for field in ("updatedInput", "updatedPermissions", "interrupt"):
            if decision.get(field) not in (None, False):
                raise HookFailure(f"PermissionRequest hook returned unsupported {field}")
        self.allows = decision.get("behavior") == "allow"

    def _block(self, reason: object, lack: str) -> None:
        if not (text := trimmed(reason)):
            raise HookFailure(f"{self.event} hook {lack}")
        self.status, self.reason = "blocked", text
        self._note("feedback", text)

    def _add_context(self, text: object) -> None:
        if isinstance(text, str) and text and self.event in ADD_CONTEXT:
            self.context = text
            self._note("context", text)

    def _note(self, kind: str, text: object) -> None:
        if isinstance(text, str):
            self.entries.append({"kind": kind, "text": text})
