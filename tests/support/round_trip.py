"""What the reference sends must pass through our types and come out as the same bytes."""

from functools import cache

import orjson
from pydantic import TypeAdapter

from appserver.export.declarations import declarations
from appserver.protocol.notifications import NOTIFICATIONS
from appserver.protocol.server_requests import SERVER_REQUESTS


@cache
def _responses():
    return {each.method.name: each.response for each in declarations()}


@cache
def _adapter(method, is_response):
    if is_response:
        return TypeAdapter(_responses()[method])
    return TypeAdapter(NOTIFICATIONS.get(method) or SERVER_REQUESTS[method][0])


def _first_difference(theirs, ours, place):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        if list(theirs) != list(ours):
            return f"{place} has the fields {list(theirs)}, and our type gives {list(ours)}"
        pairs = [(key, theirs[key], ours[key]) for key in theirs]
    elif isinstance(theirs, list) and isinstance(ours, list):
        pairs = zip(range(len(ours)), theirs, ours, strict=True)
    else:
        return f"{place} is {theirs!r}, and our type gives {ours!r}"
    key, one, other = next(pair for pair in pairs if orjson.dumps(pair[1]) != orjson.dumps(pair[2]))
    return _first_difference(one, other, f"{place}.{key}")


def check_round_trip(server):
    for message in server.log:
        method = message.get("method") or server.methods.get(message["id"])
        if method and "error" not in message:
            theirs = message["result" if "result" in message else "params"]
            ours = _adapter(method, "result" in message).validate_python(theirs, strict=True)
            if orjson.dumps(ours) != orjson.dumps(theirs):
                raise AssertionError(_first_difference(theirs, ours, method))
