"""OpenAI's `tool_search`, as a plain function for the models that lack it. No I/O."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing

import orjson

from appserver.providers import plain
from appserver.providers.conversation import Item, ItemDone, ModelEvent, ModelRequest

NAME = "tool_search"


def as_function(request: ModelRequest, *, has_namespaces: bool) -> ModelRequest:
    """What a search has found must be among `request.tools` already."""
    tools = [
        {"type": "function", "name": NAME, "strict": False} | {key: tool[key] for key in ("description", "parameters")}
        if tool["type"] == NAME
        else tool
        for tool in request.tools
    ]
    # A search that OpenAI ran itself has no call id.
    items = (item for item in request.input if item.get("call_id") or not item["type"].startswith(NAME))
    faults: dict[str, str] = {}
    return request._replace(tools=tools, input=[_plain_item(item, has_namespaces, faults) for item in items])


def fault_in(arguments: object) -> str:
    """Why a search cannot run, if it cannot. OpenAI's output item has no place for that, so it is not stored."""
    given = arguments if isinstance(arguments, dict) else {}
    query, limit = given.get("query"), given.get("limit")
    if not (query and isinstance(query, str)):
        return "failed to parse function arguments: expected an object whose `query` is a string that is not empty"
    if not (limit is None or isinstance(limit, int | float) or str(limit).isdecimal()):
        return "failed to parse function arguments: `limit` must be a number"
    return ""


def _plain_item(item: Item, has_namespaces: bool, faults: dict[str, str]) -> Item:
    if item["type"] == "tool_search_call":
        faults[item["call_id"]] = fault_in(item.get("arguments"))
        call = {key: value for key, value in item.items() if key != "execution"}
        return call | {"type": "function_call", "name": NAME, "arguments": orjson.dumps(item.get("arguments")).decode()}
    if item["type"] == "tool_search_output":
        names = ", ".join(
            f"{group}.{name}" if group and has_namespaces else plain.flat_name(group, name)
            for group, name in sorted(found_in(item))
        )
        output = f"You can now call: {names}" if names else faults.get(item["call_id"]) or "No tool matches."
        return {"type": "function_call_output", "call_id": item["call_id"], "output": output}
    return item


def found_in(output: Item) -> set[tuple[str, str]]:
    """The namespace, which may be empty, and the name of each tool. A client may have injected anything."""
    found = set()
    groups = output.get("tools")
    for group in groups if isinstance(groups, list) else ():
        match group:
            case {"name": str(namespace), "tools": list(tools)}:
                found |= {(namespace, str(tool.get("name"))) for tool in tools if isinstance(tool, dict)}
            case {"name": str(name)}:
                found.add(("", name))
    return found


async def with_searches(batches: AsyncGenerator[list[ModelEvent]]) -> AsyncGenerator[list[ModelEvent]]:
    """Calls to that function become OpenAI's items, so that a thread can change its model, or move to Codex."""
    async with aclosing(batches):
        async for events in batches:
            yield [ItemDone(_search_item(each.item)) if type(each) is ItemDone else each for each in events]


def _search_item(item: Item) -> Item:
    if (item["type"], item.get("name")) != ("function_call", NAME) or item.get("namespace"):
        return item
    call = {key: value for key, value in item.items() if key not in ("name", "id")}
    return call | {"type": "tool_search_call", "execution": "client", "arguments": plain.arguments(item)}
