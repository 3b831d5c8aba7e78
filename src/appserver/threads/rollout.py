"""A thread's append-only file."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator

import orjson

from appserver.runtime.clock import iso_time, now_ms
from appserver.runtime.files import make_private_dirs
from appserver.threads import records
from appserver.threads.settings import Origin, Settings


def path_for(home: str, origin: Origin) -> str:
    name = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.localtime(origin.created_ms // 1000))
    return f"{home}/sessions/{name}-{origin.id}.jsonl"


class RolloutWriter:
    def __init__(self, path: str) -> None:
        make_private_dirs(os.path.dirname(path))
        self.path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def append(self, record: records.Record | Origin) -> None:
        if type(record) is not records.Deltas:
            payload = list(record.settings if type(record) is records.SettingsApplied else record)
            line = {"timestamp": iso_time(now_ms()), "type": type(record).__name__, "payload": payload}
            os.write(self._descriptor, orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))

    def sync(self) -> None:
        os.fdatasync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


def read(path: str) -> tuple[Origin, Iterator[records.Record]]:
    with open(path, "rb") as file:
        first, *lines = map(orjson.loads, file)
    return Origin(*first["payload"]), (
        records.SettingsApplied(Settings(*line["payload"]))
        if line["type"] == "SettingsApplied"
        else getattr(records, line["type"])(*line["payload"])
        for line in lines
    )
