"""Calls every method that does real work, and times each until its effect is reported."""

import contextlib
import json
import statistics
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from appserver.testing import Driver
from benchmarks.run import Figures, Run

REPEATS = 5


class Tour:
    def __init__(self, run: Run, server: Driver) -> None:
        self.run, self.server, self.rig = run, server, run.rig
        self.samples: dict[str, list[float]] = defaultdict(list)

    async def __call__(self, method: str, until: str | None = None, /, **params: Any) -> Any:
        """Waits for the response, and then for the notification `until`."""
        if method in _OURS_ALONE and not self.run.is_ours:
            return None
        since, began = len(self.server.log), time.perf_counter()
        result = await self.server(method, params if method not in _WITHOUT_PARAMS else None)
        if until:
            await self.server.event(until, since)
        self.samples[method].append((time.perf_counter() - began) * 1e3)
        return result


# Codex lacks these, refuses them for a scripted model, or would send the feedback to its maker.
_OURS_ALONE = {
    "agentSession/subscribe",
    "agentSession/unsubscribe",
    "feedback/upload",
    "thread/prediction/request",
    "thread/rollback",
    "turn/settings/update",
}
_WITHOUT_PARAMS = {
    "account/logout",
    "config/mcpServer/reload",
    "configRequirements/read",
    "externalAgentConfig/import/readHistories",
    "memory/reset",
    "rollout/compress",
}

Lap = Callable[[], Awaitable[None]]


def touring(*features: str) -> Callable[[Callable[[Tour], AsyncIterator[Lap]]], Callable[[Run], Awaitable[Figures]]]:
    """Makes a workload of a generator that sets things up, and yields one lap through its methods."""

    def decorate(prepare: Callable[[Tour], AsyncIterator[Lap]]) -> Callable[[Run], Awaitable[Figures]]:
        async def workload(run: Run) -> Figures:
            async with run.server(*features) as server:
                tour = Tour(run, server)
                async with contextlib.asynccontextmanager(prepare)(tour) as lap:
                    for _ in range(REPEATS):
                        await lap()
            return {f"{method}, ms": statistics.median(samples) for method, samples in tour.samples.items()}

        workload.__name__ = prepare.__name__
        return workload

    return decorate


def said(words: str) -> list[Any]:
    return [{"type": "text", "text": words}]


def as_json(**fields: Any) -> str:
    return json.dumps(fields)
