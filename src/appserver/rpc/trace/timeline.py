"""A trace as rows for people to read. No I/O."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any, NamedTuple

import orjson

from appserver.protocol.errors import RpcError
from appserver.rpc.trace.recorder import FORMAT_VERSION


class _Entry(NamedTuple):
    at_ms: float
    connection: str
    sender: str
    message: Any


def timeline(lines: Iterable[bytes], width: int | None) -> Iterator[str]:
    """`width` is how much of each message's content to show."""
    clock, start = _Clock(), None
    numbers: dict[str, int] = {}
    for _, run in itertools.groupby(_entries(lines), _run_key):
        entry, *rest = run
        title, content = clock.describe(entry)
        if rest:
            title, content = f"{title} (x{len(rest) + 1})", None
        start = entry.at_ms if start is None else start
        shown = "" if content is None else orjson.dumps(content).decode()
        if width and len(shown) > width:
            shown = shown[:width] + "..."
        number = numbers.setdefault(entry.connection, len(numbers) + 1)
        arrow = "-->" if entry.sender == "client" else "<--"
        yield f"{entry.at_ms - start:10.1f} ms  client {number} {arrow} {title}  {shown}".rstrip()
    yield from clock.summary()


def _entries(lines: Iterable[bytes]) -> Iterator[_Entry]:
    for number, line in enumerate(lines, 1):
        if not (data := line.removeprefix(b"\xef\xbb\xbf").strip()):
            continue
        try:
            entry = orjson.loads(data)
            if entry["version"] != FORMAT_VERSION:
                raise RpcError(f"line {number} is in version {entry['version']} of the trace format")
            messages = entry["message"] if type(entry["message"]) is list else [entry["message"]]
            found = [_Entry(float(entry["atMs"]), str(entry["connection"]), entry["from"], each) for each in messages]
        except (ValueError, KeyError, TypeError):
            # A server that is killed may leave half a line.
            if number > 1 and not line.endswith(b"\n"):
                return
            raise RpcError(f"line {number} is not part of a trace") from None
        yield from found


def _run_key(entry: _Entry) -> object:
    """Equal for neighbours that are deltas of one item."""
    match entry.message:
        case {"method": method, "params": {"delta": _, "itemId": item}}:
            return entry.connection, method, item
    return object()


class _Clock:
    """Pairs each response with its request, and each turn's end with its start."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str, str], tuple[str, float]] = {}
        self._latencies: defaultdict[str, list[float]] = defaultdict(list)

    def describe(self, entry: _Entry) -> tuple[str, Any]:
        at, connection, sender, message = entry
        match message:
            case {"method": method, "id": request}:
                self._open[connection, sender, repr(request)] = str(method), at
                return f"{method} #{request}", message.get("params")
            case {"id": request}:
                asker = "server" if sender == "client" else "client"
                outcome = "error" if "error" in message else "result"
                took = self._close((connection, asker, repr(request)), at)
                return f"{outcome} #{request}{took}", message.get(outcome)
            case {"method": "turn/started", "params": {"turn": {"id": turn}}}:
                self._open[connection, "turn", str(turn)] = "(a whole turn)", at
                self._open[connection, "text", str(turn)] = "(a turn's first text)", at
                return "turn/started", None
            case {"method": "item/agentMessage/delta", "params": {"turnId": turn}}:
                return f"item/agentMessage/delta{self._close((connection, 'text', str(turn)), at)}", None
            case {"method": "turn/completed", "params": {"turn": {"id": turn, "status": status} as ended}}:
                self._open.pop((connection, "text", str(turn)), None)
                return f"turn/completed: {status}{self._close((connection, 'turn', str(turn)), at)}", ended.get("error")
            case {"method": method, "params": dict(params)}:
                rest = {name: value for name, value in params.items() if name not in ("threadId", "turnId")}
                return str(method), params.get("item", rest)
            case {"method": method}:
                return str(method), None
        return "not a message", message

    def _close(self, key: tuple[str, str, str], at: float) -> str:
        if key not in self._open:
            return ""
        name, began = self._open.pop(key)
        self._latencies[name].append(at - began)
        return f" after {at - began:.1f} ms"

    def summary(self) -> Iterator[str]:
        yield f"\n{'latency in ms':<44}{'count':>7}{'median':>10}{'worst':>10}"
        for name, times in sorted(self._latencies.items(), key=lambda each: -max(each[1])):
            yield f"{name:<44}{len(times):>7}{median(times):>10.1f}{max(times):>10.1f}"
        for (_, kind, request), (name, _) in self._open.items():
            if kind in ("client", "server"):
                yield f"never answered: {name} #{request}"
