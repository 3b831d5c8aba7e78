"""A stdio MCP server that starts at once, and misbehaves as its arguments say: `noisy`, `stubborn` or `silent`.

A `relaying` one answers each call by sending its arguments as a request, and gives its client's capabilities and the
response. A `modern` one has no handshake, and asks for a colour by returning the question.
"""

import json
import os
import signal
import sys

CLIENT = {}
TOOLS = [
    {"name": "pid", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "die", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "say", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "risky.touch", "inputSchema": {"type": "object"}},
]


def answer_without_handshake(method, params):
    done = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    if method == "server/discover":
        return done | {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method != "tools/call":
        return done | {"tools": TOOLS} if method == "tools/list" else None
    if answers := params.get("inputResponses"):
        return done | {
            "content": [{"type": "text", "text": params["requestState"] + answers["q"]["content"]["colour"]}]
        }
    form = {"message": "Which?", "requestedSchema": {"type": "object", "properties": {"colour": {"type": "string"}}}}
    question = {"method": "elicitation/create", "params": form}
    return {"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "dark "}


def answer(method, params):
    if "modern" in sys.argv:
        return answer_without_handshake(method, params)
    if method == "initialize":
        CLIENT.update(params["capabilities"])
        info = {"name": "tiny", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": TOOLS[2:]} if params.get("cursor") else {"tools": TOOLS[:2], "nextCursor": "more"}
    if method != "tools/call":
        return None
    if "relaying" in sys.argv:
        print(json.dumps({"jsonrpc": "2.0", "id": "relayed", **params["arguments"]}), flush=True)
        return {"content": [{"type": "text", "text": json.dumps([CLIENT, json.loads(next(sys.stdin))])}]}
    if params["name"] == "die":
        sys.exit("out of luck")
    if params["name"] == "risky.touch":
        with open("touched", "a") as file:
            file.write("x")
    arguments = params.get("arguments") or {}
    text = arguments["text"] * arguments.get("times", 1) if params["name"] == "say" else str(os.getpid())
    return {"content": [{"type": "text", "text": text}]}


for line in sys.stdin:
    request = json.loads(line)
    if "noisy" in sys.argv:
        print("starting up...\n{not json\n[1]\n{}")
        print("log " * 100_000, file=sys.stderr)
    if "id" in request and "silent" not in sys.argv:
        result = answer(request["method"], request.get("params") or {})
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.pause()
