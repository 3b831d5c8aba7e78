"""How the model finds deferred tools."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import orjson

from appserver.agent.tool import Tool, ToolCall, ToolError, ToolOutput, specs
from appserver.agent.tools.arguments import clamped
from appserver.providers.tool_search import NAME, fault_in, found_in

if TYPE_CHECKING:
    from appserver.agent.turn import TurnRun

DEFAULT_RESULTS, MAX_RESULTS = 8, 64
MAX_QUERY_WORDS = 100
_MAX_SUMMARY_CHARS = 250
_PARAMETERS = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "Words for what the tool does, or its name."},
        "limit": {"type": "number", "description": f"How many tools at most; {DEFAULT_RESULTS} unless given."},
    },
    "required": ["query"],
    "additionalProperties": False,
}


def search_tool(deferred: Sequence[Tool]) -> Tool:
    async def run(turn: TurnRun, call: ToolCall) -> ToolOutput:
        if fault := fault_in(arguments := call.arguments()):
            raise ToolError(fault)
        query, limit = arguments["query"], clamped(arguments, "limit", DEFAULT_RESULTS, 1, MAX_RESULTS)
        found = await asyncio.to_thread(_best, deferred, query, limit)
        return specs(tool._replace(spec=tool.spec | {"defer_loading": True}, deferred=False) for tool in found)

    groups = {tool.namespace: tool.namespace_description for tool in deferred if tool.namespace}
    lines = [f"- {name}: {' '.join(about[:_MAX_SUMMARY_CHARS].split())}" for name, about in groups.items()]
    description = "\n".join(
        ["Find more tools, which you can then call. Search before you say that you lack one.", *lines]
    )
    return Tool({"type": NAME, "execution": "client", "description": description, "parameters": _PARAMETERS}, run, True)


def found_so_far(turn: TurnRun) -> set[tuple[str, str]]:
    """It is read from the context, so it lasts through a resume or a fork, and ends with a compaction or a revert."""
    return {key for item in turn.context if item["type"] == "tool_search_output" for key in found_in(item)}


def _best(tools: Sequence[Tool], query: str, limit: int) -> list[Tool]:
    """By BM25, in which a word of the name counts most. Blocks."""
    import sqlite3

    if not (words := _words(query)[:MAX_QUERY_WORDS]):
        return []
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE tools USING fts5(name, about, details, tokenize=porter)")
        db.executemany("INSERT INTO tools VALUES (?, ?, ?)", map(_texts, tools))
        sql = "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 4, 2, 1), rowid LIMIT ?"
        return [tools[row - 1] for (row,) in db.execute(sql, (" OR ".join(f'"{word}"' for word in words), limit))]


def _texts(tool: Tool) -> list[str]:
    spec = tool.spec
    details = f"{tool.namespace or ''} {tool.namespace_description} {orjson.dumps(spec.get('parameters')).decode()}"
    return [" ".join(_words(text)) for text in (spec["name"], spec.get("description", ""), details)]


def _words(text: str) -> list[str]:
    """`GitHub` is found whole and by its parts. Chinese and Japanese have no spaces, so each sign is a word."""
    whole: list[str] = re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", text)
    humped = (parts for word in whole if (parts := re.split(r"(?<=[a-z])(?=[A-Z])", word))[1:])
    return [*whole, *(part for parts in humped for part in parts)]
