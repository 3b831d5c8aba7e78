"""How the workspace tools are described to the model. The names and arguments are Codex's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from appserver.agent.tool import function

if TYPE_CHECKING:
    from appserver.providers.conversation import Item


def _field(kind: str, description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _strings(description: str) -> dict[str, Any]:
    return _field("array", description, items={"type": "string"})


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


_OUTPUT_LIMIT = _field("number", "Longer output loses its middle. The default is 10000 tokens.")
_PERMISSIONS = _object(
    file_system=_object(read=_strings("Paths to read."), write=_strings("Existing paths to write at or under.")),
    network=_object(enabled={"type": "boolean"}),
)


def exec_command(inline_permissions: bool) -> Item:
    levels = ["use_default", *(["with_additional_permissions"] if inline_permissions else []), "require_escalated"]
    properties = {
        "cmd": _field("string", "The shell script."),
        "workdir": _field("string", "Where to run it. The default is the working folder."),
        "shell": _field("string", "bash, zsh or sh. The default is the user's."),
        "login": _field("boolean", "Whether to use the environment of a login shell. The default is true."),
        "tty": _field("boolean", "Give it a terminal, so that `write_stdin` can type into it."),
        "yield_time_ms": _field("number", "How long to wait for it to end: 250 to 30000, by default 10000."),
        "max_output_tokens": _OUTPUT_LIMIT,
        "sandbox_permissions": _field("string", "`require_escalated` asks to run outside the sandbox.", enum=levels),
        "justification": _field("string", "With `require_escalated`: one sentence that tells the user why."),
        "prefix_rule": _strings("With `require_escalated`: first words that the user may allow for good. Be narrow."),
    }
    description = (
        "Run a shell command. Gives its output and exit code, or a session id if it is still running. "
        "What it puts in the background ends with it, so run a server in the foreground as a session of its own."
    )
    extra = {"additional_permissions": _PERMISSIONS} if inline_permissions else {}
    return function("exec_command", description, properties | extra, required=["cmd"])


WRITE_STDIN = function(
    "write_stdin",
    "Type into a running command, or wait for it, and get its new output.",
    {
        "session_id": _field("number", "From `exec_command`."),
        "chars": _field("string", "What to type; \\u0003 interrupts. Leave it out to wait."),
        "yield_time_ms": _field("number", "How long to wait: up to 30000 after typing, else 5000 to 300000."),
        "max_output_tokens": _OUTPUT_LIMIT,
    },
    required=["session_id"],
)

_PATCH_HELP = """Add, change, move and delete files. The patch applies whole or not at all. For example:

*** Begin Patch
*** Add File: docs/new.md
+every line of a new file starts with a plus
*** Update File: src/old.py
*** Move to: src/new.py
@@ def greet():
     unchanged line
-    removed line
+    added line
*** Delete File: junk.txt
*** End Patch

`Move to` is optional. Begin each change with `@@`, and give about three unchanged lines around it. Where those are \
not unique, put an earlier line, such as the function's first, after the `@@`. Keep a file's changes in order. \
Paths are relative to the working folder."""
_PATCH_GRAMMAR = r"""start: "*** Begin Patch\n" (add | delete | update)+ "*** End Patch" "\n"?
add: "*** Add File: " TEXT "\n" ("+" TEXT? "\n")*
delete: "*** Delete File: " TEXT "\n"
update: "*** Update File: " TEXT "\n" ("*** Move to: " TEXT "\n")? row* "*** End of File\n"?
row: ("@@" | "+" | "-" | " ") TEXT? "\n"
TEXT: /[^\n]+/
"""
APPLY_PATCH: Item = {
    "type": "custom",
    "name": "apply_patch",
    "description": f"{_PATCH_HELP} Send the patch as plain text, not as JSON.",
    "format": {"type": "grammar", "syntax": "lark", "definition": _PATCH_GRAMMAR},
}
APPLY_PATCH_FUNCTION = function(
    "apply_patch", _PATCH_HELP, {"input": _field("string", "The whole patch.")}, required=["input"]
)

VIEW_IMAGE = function(
    "view_image",
    "Look at a PNG, JPEG, GIF or WebP file.",
    {"path": _field("string", "Absolute, or relative to the working folder.")},
    required=["path"],
)

REQUEST_PERMISSIONS = function(
    "request_permissions",
    "Ask the user to widen the sandbox for later commands and patches. Gives what they granted, which may be less.",
    {"permissions": _PERMISSIONS, "reason": _field("string", "One sentence that tells the user why.")},
    required=["permissions"],
)
