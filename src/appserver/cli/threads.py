"""`appserver threads`: stored threads, for people."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from appserver.cli.running import with_app
from appserver.cli.sparing import Command, Group

if TYPE_CHECKING:
    from appserver.runtime.app import App

Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="Show this many threads at most.")]
Archived = Annotated[bool, typer.Option("--archived", help="Look in the archive instead.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the protocol has it.")]

_KINDS = ["cli", "vscode", "exec", "appServer", "custom", "unknown"]
_TITLE_CHARS = 72
# A transcript holds text from models and commands, which must not steer the terminal.
_CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"} | {13: ""}

commands = typer.Typer(
    cls=Group, rich_markup_mode=None, no_args_is_help=True, help="List, read and search stored threads."
)


def register(root: typer.Typer) -> None:
    root.add_typer(commands, name="threads")


@commands.command("list", cls=Command)
def list_stored(
    context: typer.Context,
    limit: Limit = 25,
    archived: Archived = False,
    cwd: Annotated[str | None, typer.Option(help="Only the threads that work in this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """List threads, the latest first."""
    from appserver.threads.index.queries import list_threads

    threads = _collect(context, lambda app, page: list_threads(app, page | {"cwd": cwd}, []), limit, archived)
    _print(threads if as_json else [_headline(thread) for thread in threads], as_json)


@commands.command()
def search(
    context: typer.Context, text: str, limit: Limit = 25, archived: Archived = False, as_json: AsJson = False
) -> None:
    """Find the threads whose messages hold TEXT."""
    from appserver.threads.index.queries import search_threads

    hits = _collect(context, lambda app, page: search_threads(app, page | {"searchTerm": text}), limit, archived)
    _print(hits if as_json else [f"{_headline(hit['thread'])}\n    {hit['snippet']}" for hit in hits], as_json)


@commands.command()
def show(context: typer.Context, thread_id: str, as_json: AsJson = False) -> None:
    """Print a thread's turns."""
    from appserver.threads.reader import NO_ROLLOUT
    from appserver.threads.registry import Threads
    from appserver.threads.summary import describe

    async def read(app: App) -> Any:
        return {**await describe(app, thread_id, NO_ROLLOUT), "turns": await app.get(Threads).turns(thread_id)}

    thread = with_app(context, read)
    _print(thread if as_json else list(_transcript(thread)), as_json)


def _collect(
    context: typer.Context, fetch: Callable[[App, dict[str, Any]], Awaitable[Any]], limit: int, archived: bool
) -> list[Any]:
    async def pages(app: App) -> list[Any]:
        found: list[Any] = []
        params = {"sortKey": "updated_at", "archived": archived, "sourceKinds": _KINDS}
        while len(found) < limit:
            page = await fetch(app, params | {"limit": limit - len(found)})
            found += page["data"]
            if not page["nextCursor"]:
                break
            params["cursor"] = page["nextCursor"]
        return found

    return with_app(context, pages)


def _print(value: Any, as_json: bool) -> None:
    if as_json:
        typer.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
    elif value:
        typer.echo("\n".join(value).translate(_CONTROLS))
    else:
        typer.echo("No threads found.", err=True)


def _headline(thread: Any) -> str:
    title = " ".join((thread["name"] or thread["preview"]).split())
    title = title if len(title) <= _TITLE_CHARS else f"{title[: _TITLE_CHARS - 1]}…"
    return f"{thread['id']}  {time.strftime('%F %R', time.localtime(thread['updatedAt']))}  {title}"


def _transcript(thread: Any) -> Iterator[str]:
    yield _headline(thread)
    yield f"{thread['model'] or 'unknown model'} ({thread['modelProvider']}) in {thread['cwd']}"
    for turn in thread["turns"]:
        yield from (f"\n{text}" for item in turn["items"] if (text := _item_text(item)))
        if turn["status"] != "completed":
            yield f"\n[{turn['status']}{': ' + turn['error']['message'] if turn['error'] else ''}]"


def _item_text(item: Any) -> str:
    match item["type"]:
        case "userMessage":
            said = " ".join(part.get("text") or f"[{part['type']}]" for part in item["content"])
            return "> " + said.replace("\n", "\n> ")
        case "agentMessage" | "plan":
            return str(item["text"])
        case "reasoning":
            return ""
        case "commandExecution":
            outcome = "" if item["status"] == "completed" else f"[{item['status']}]"
            return "\n".join(filter(None, (f"$ {item['command']}", (item["aggregatedOutput"] or "").rstrip(), outcome)))
        case "fileChange":
            return "\n".join(
                f"[{change['kind']['type']} {change['path']}: {item['status']}]" for change in item["changes"]
            )
    detail = item.get("tool") or item.get("query") or item.get("review") or item.get("path")
    return f"[{item['type']}: {detail}]" if detail else f"[{item['type']}]"
