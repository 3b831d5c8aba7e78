"""A thread's lines: those of the rollouts that it was forked from, then its own. Reading blocks, in flat memory.

A position counts bytes from the start of the whole chain. It never changes, since rollouts are only appended to.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, cast

import orjson

from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.runtime.files import open_regular
from appserver.threads.rollout.decode import UNREADABLE
from appserver.threads.rollout.encode import aside
from appserver.threads.rollout.meta import VERSION, first_settings, origin_of
from appserver.threads.rollout.spelling import Json

END = 1 << 62
MAX_LENGTH = 10_000
_BUFFER_BYTES, _BLOCK_BYTES = 1 << 16, 1 << 20
# Tells most lines apart without parsing them.
_HEAD = re.compile(
    rb'\{"timestamp":"[^"]*+",(?:"ordinal":([0-9]{1,18}),|)(?:"appserver_seq":([0-9]{1,18}),|)'
    rb'"type":"(?:event_msg","payload":\{"type":"|(?!event_msg))([0-9A-Za-z_]+)"'
)

# Position, kind, ordinal, our number (0 for an echo, None for a line that is not ours), and the line itself.
Line = tuple[int, str, bytes | None, bytes | None, bytes]


class Unreadable(RpcError):
    def __init__(self, path: str, cause: object) -> None:
        super().__init__(f"cannot read the rollout {path}: {cause}", INTERNAL_ERROR)


class Segment(NamedTuple):
    path: str
    meta: Json
    start: int
    end: int


class Chain:
    def __init__(self, path: str, find_base: Callable[[str], str | None]) -> None:
        self.path, self.meta = path, read_meta(path)
        try:
            self.origin, self.first_settings = origin_of(self.meta), first_settings(self.meta)
            links = [(path, self.meta, END)]
            while base := links[-1][1].get("history_base"):
                base_path = find_base(base["thread_id"])
                if not base_path or len(links) > MAX_LENGTH:
                    raise Unreadable(path, f"it goes on from rollout {base['thread_id']}, which is missing")
                links.append((base_path, read_meta(base_path), int(base["end_byte_offset"])))
        except UNREADABLE as error:
            raise Unreadable(path, f"its first line is malformed ({error!r})") from None
        self.segments: list[Segment] = []
        for link_path, meta, size in reversed(links):
            start = self.segments[-1].end if self.segments else 0
            self.segments.append(Segment(link_path, meta, start, start + size))

    def lines(self, start: int = 0, end: int = END, holding: bytes = b"") -> Iterator[Line]:
        """Those that hold some bytes. `start` is where a line begins. One that is still being written is left out."""
        return itertools.chain.from_iterable(
            read_lines(segment.path, position - segment.start, position, stop, holding)
            for segment in self.segments
            if (position := max(start, segment.start)) < (stop := min(end, segment.end))
        )

    def pages(self) -> Iterator[tuple[int, list[bytes]]]:
        """The whole chain as short runs of lines that nothing has looked at, each behind its position."""
        for path, _, position, end in self.segments:
            with _opened(path, 0) as file:
                # `readlines` stops with the line that goes past its hint.
                while position < end - 1 and (page := file.readlines(min(_BUFFER_BYTES, end - 1 - position))):
                    yield position, page
                    position += sum(map(len, page))

    def blocks(self, end: int) -> Iterator[bytes]:
        """The bytes between the first line and `end`, for a copy to hold."""
        for segment in self.segments:
            with _opened(segment.path, 0) as file:
                first = file.readline()
                left = min(end, segment.end) - segment.start - len(first)
                if segment.start and left >= 0:
                    # Codex reads back only as far as a first line, but expects every ordinal.
                    line = orjson.loads(first)
                    head = {"timestamp": line["timestamp"], "ordinal": line.get("ordinal", 0), "appserver_seq": 0}
                    yield orjson.dumps(head | aside(), option=orjson.OPT_APPEND_NEWLINE)
                while left > 0 and (block := file.read(min(left, _BLOCK_BYTES))):
                    left -= len(block)
                    yield block


def read_lines(path: str, offset: int = 0, position: int = 0, stop: int = END, holding: bytes = b"") -> Iterator[Line]:
    with _opened(path, offset) as file:
        for data in file:
            if data.find(holding) >= 0 and (line := line_at(position, data)):
                yield line
            position += len(data)
            if position >= stop:
                return


def line_at(position: int, data: bytes) -> Line | None:
    """None for a line that is torn, or of no kind."""
    if data[-2:] == b"}\n" and (head := _HEAD.match(data)):
        ordinal, sequence, kind = head.groups()
        return position, kind.decode(), ordinal, sequence, data
    try:
        line = orjson.loads(data)
        kind = line["payload"]["type"] if line["type"] == "event_msg" else line["type"]
        numbers = (line.get(key) for key in ("ordinal", "appserver_seq"))
        ordinal, sequence = (b"%d" % each if type(each) is int and 0 <= each < END else None for each in numbers)
    except UNREADABLE:
        return None
    return position, str(kind), ordinal, sequence, data


@contextlib.contextmanager
def _opened(path: str, offset: int) -> Iterator[BinaryIO]:
    with open(path, "rb", _BUFFER_BYTES, opener=open_regular) as file:
        if not path.endswith(".zst"):
            file.seek(offset)
            yield file
            return
        import zstandard

        try:
            stream = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            stream.seek(offset)
            yield io.BufferedReader(cast("io.RawIOBase", stream), _BUFFER_BYTES)
        except zstandard.ZstdError as error:
            raise Unreadable(path, error) from None


def read_meta(path: str) -> Json:
    with _opened(path, 0) as file:
        first = file.readline()
    try:
        line = orjson.loads(first.removeprefix(b"\xef\xbb\xbf"))
        meta: Json = line["payload"]
        is_newer = meta.get("appserver", {}).get("version", VERSION) > VERSION
        if line["type"] != "session_meta":
            raise ValueError
    except UNREADABLE:
        raise Unreadable(path, "it does not start with session metadata") from None
    if is_newer:
        raise Unreadable(path, "a newer appserver wrote it")
    return meta
