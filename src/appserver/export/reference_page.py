"""The page that lists every method and notification."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, get_origin

from appserver.export.declarations import Declaration
from appserver.protocol.notifications import NOTIFICATIONS
from appserver.protocol.server_requests import SERVER_REQUESTS
from appserver.scopes.keys import Scope

_STATUS = {"work": "works", "backend": "ChatGPT backend", "refuse": "unavailable"}
_INTRODUCTION = """# Protocol reference

`make generate` writes this page from the method declarations. [protocol.md](protocol.md) explains framing, errors and
scopes; [schemas/](../schemas) holds the types.

- **Scope**: requests with the same key run one at a time, in the order that they arrived.
- **Stability**: `experimental` needs the `experimentalApi` capability; `unlisted` is served but not in the JSON Schema.
- **Status**: `ChatGPT backend` calls `chatgpt_base_url`, and is tested against a local fake only; `unavailable` answers
  with a refusal or a truthful "disabled".
"""


def render(declarations: Iterable[Declaration]) -> bytes:
    lines = [
        _INTRODUCTION,
        "## Methods",
        "",
        "| Method | Scope | Stability | Status | What it does |",
        "| --- " * 5 + "|",
    ]
    for method, _, _ in declarations:
        stability = "experimental" if method.experimental else "stable" if method.listed else "unlisted"
        summary = (method.handler.__doc__ or "").partition("\n")[0].replace("|", r"\|")
        lines.append(f"| `{method.name}` | {_scope(method.scope)} | {stability} | {_STATUS[method.duty]} | {summary} |")
    lines += ["", "## Requests from the server", "", "| Method | Params | Answer |", "| --- " * 3 + "|"]
    lines += (
        f"| `{name}` | `{ask.__name__}` | `{answer.__name__}` |" for name, (ask, answer) in SERVER_REQUESTS.items()
    )
    lines += ["", "## Notifications", "", "| Method | Stability | Params |", "| --- " * 3 + "|"]
    for name, kind in sorted(NOTIFICATIONS.items()):
        gated = get_origin(kind) is Annotated
        lines.append(f"| `{name}` | {'experimental' if gated else 'stable'} | `{kind.__name__}` |")
    return "\n".join([*lines, ""]).encode()


def _scope(scope: Scope | None) -> str:
    if scope is None:
        return "none"
    fields = ", else ".join(f"`{field}`" for field in scope.fields)
    key = f" by {'connection and ' if scope.per_connection else ''}{fields}" if fields else ""
    return f"{scope.kind}{key}{' (shared read)' if scope.shared else ''}"
