import asyncio
import time

from appserver.runtime.http import Http
from appserver.testing import stall


async def test_a_request_stops_at_whatever_step_it_is_cancelled(model):
    model.default, http = stall(), Http(None)

    async def read_forever():
        async with http.stream("POST", f"{model.url}/v1/responses", {}, b"{}") as response:
            await response.read_all()

    for steps in list(range(14)) * 8:
        task = asyncio.create_task(read_forever())
        for _ in range(steps):
            await asyncio.sleep(0)
            # Lets the client's own thread finish a step that the loop has not heard of yet.
            time.sleep(0.0003)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()
    await http.aclose()
