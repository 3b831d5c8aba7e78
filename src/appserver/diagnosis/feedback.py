"""A report of a problem, as a ZIP archive without secrets."""

from __future__ import annotations

import hashlib
import io
import os
import zipfile
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from appserver.config.tables import Table, lookup
from appserver.diagnosis.redaction import known_secrets
from appserver.protocol.errors import RpcError
from appserver.runtime.app import user_agent
from appserver.runtime.clock import iso_time, new_id, now_ms
from appserver.runtime.files import open_private, sync_dir
from appserver.runtime.secrets import without_secrets
from appserver.threads.registry import Threads

if TYPE_CHECKING:
    from appserver.runtime.app import App
    from appserver.threads.rollout.stored import StoredThread

MAX_FILES = 100
# Of a longer file, the last whole lines are kept: half a secret would match nothing.
MAX_FILE_BYTES = 16 << 20
_VERSION = 1


class Report(NamedTuple):
    thread_id: str
    prompt_hash: str | None
    # Blocks, and gives the archive.
    pack: Callable[[], bytes]


class _Attachment(NamedTuple):
    name: str
    data: bytes
    bytes_left_out: int


async def prepare(app: App, client: str, params: Mapping[str, Any]) -> Report:
    """Gathers what the report will hold."""
    files: list[str] = params.get("extraLogFiles") or []
    if len(files) > MAX_FILES:
        raise RpcError(f"a report may hold {MAX_FILES} extra files at most")
    thread_id, threads = params.get("threadId"), app.get(Threads)
    live, prompt_hash, rollout = threads.loaded.get(thread_id or ""), None, None
    if thread_id is not None and (live is None or live.rollout):
        with_logs = params.get("includeLogs")
        prompt_hash, rollout = await threads.read(
            thread_id, lambda stored: (_prompt_hash(stored), _rollout(stored) if with_logs else None)
        )
    report = {
        "version": _VERSION,
        "createdAt": iso_time(now_ms()),
        "userAgent": user_agent(client),
        "threadId": thread_id or f"no-active-thread-{new_id()}",
        "promptHash": prompt_hash,
        **{name: params.get(name) for name in ("classification", "reason", "tags")},
    }
    secrets = known_secrets(app, [live.config().values] if live else [])
    sources: list[_Attachment | str] = [rollout, *files] if rollout else [*files]
    return Report(str(report["threadId"]), prompt_hash, partial(_packed, report, sources, secrets))


def save_archive(path: str, archive: bytes) -> None:
    """Blocks. The file is new and private, and is removed if it cannot be written whole."""
    descriptor = open_private(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        with open(descriptor, "wb") as file:
            file.write(archive)
            file.flush()
            os.fsync(descriptor)
        sync_dir(os.path.dirname(path))
    except OSError:
        os.unlink(path)
        raise


def _packed(report: Table, sources: list[_Attachment | str], secrets: list[str]) -> bytes:
    def redacted(data: bytes) -> bytes:
        return without_secrets(data.decode(errors="surrogateescape"), secrets).encode(errors="surrogateescape")

    buffer = io.BytesIO()
    listed: list[Table] = []
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, source in enumerate(sources):
            try:
                name, data, left_out = _file(source) if isinstance(source, str) else source
            except OSError as error:
                listed.append({"name": source, "error": str(error)})
            else:
                archive.writestr(name := f"attachments/{number:04}/{name}", redacted(data))
                listed.append({"name": name, "bytesLeftOut": left_out})
        described = orjson.dumps(report | {"attachments": listed}, option=orjson.OPT_INDENT_2)
        archive.writestr("report.json", redacted(described))
    return buffer.getvalue()


def _file(path: str) -> _Attachment:
    if not os.path.isfile(path):
        raise OSError("not a regular file")
    with open(path, "rb") as file:
        left_out = file.seek(max(0, os.fstat(file.fileno()).st_size - MAX_FILE_BYTES))
        left_out += len(file.readline(MAX_FILE_BYTES)) if left_out else 0
        return _Attachment(os.path.basename(path), file.read(MAX_FILE_BYTES), left_out)


def _rollout(stored: StoredThread) -> _Attachment:
    kept: deque[bytes] = deque()
    size = left_out = 0
    for *_, line in stored.chain.lines():
        kept.append(line)
        size += len(line)
        while size - left_out > MAX_FILE_BYTES:
            left_out += len(kept.popleft())
    return _Attachment("rollout.jsonl", b"".join(kept), left_out)


def _prompt_hash(stored: StoredThread) -> str | None:
    text = lookup(stored.chain.meta, ("base_instructions", "text"))
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest() if isinstance(text, str) else None
