"""A command's output, kept within bounds. No I/O."""

BYTES_PER_TOKEN = 4
MAX_KEPT_BYTES = 1 << 20


class Excerpt:
    """The start and the end of a stream, where errors and summaries are."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = MAX_KEPT_BYTES // 2 - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -MAX_KEPT_BYTES // 2]

    def text(self, limit: int = MAX_KEPT_BYTES) -> str:
        kept, limit = self._head + self._tail, min(limit, MAX_KEPT_BYTES)
        if self.size <= limit:
            return kept.decode(errors="replace")
        half = limit // 2
        head, tail = kept[:half].decode(errors="replace"), kept[len(kept) - half :].decode(errors="replace")
        # Either cut may have fallen inside a character.
        head, tail = head.rstrip("\ufffd"), tail.lstrip("\ufffd")
        return f"{head}\n[… {self.size - 2 * half} bytes omitted …]\n{tail}"
