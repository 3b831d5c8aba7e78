"""Server-sent events, as the HTML standard frames them. No I/O."""

from __future__ import annotations

from appserver.providers.conversation import ModelError

MAX_EVENT_BYTES = 64 << 20


class EventParser:
    """Gives each event's `data`. Every API that we speak repeats the event's name in there."""

    def __init__(self) -> None:
        self._partial: list[bytes] = []
        self._data: bytes | None = None
        self._size = 0
        self._after_cr = False
        self._at_start = True

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        ends_with_cr = chunk.endswith(b"\r")
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = ends_with_cr
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._size += len(chunk)
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial = []
            if self._at_start:
                lines[0], self._at_start = lines[0].removeprefix(b"\xef\xbb\xbf"), False
        self._partial.append(rest)
        payloads, data = [], self._data
        for line in lines:
            if line.startswith(b"data:") or line == b"data":
                value = line[6:] if line[5:6] == b" " else line[5:]
                data = value if data is None else data + b"\n" + value
            elif not line and data is not None:
                payloads.append(data)
                data = None
        self._data = data
        if payloads:
            self._size = len(rest)
        elif self._size > MAX_EVENT_BYTES:
            raise ModelError(f"the provider sent an event of more than {MAX_EVENT_BYTES >> 20} MiB")
        return payloads
