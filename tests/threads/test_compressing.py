import asyncio

from appserver.runtime.app import App
from appserver.threads import upkeep


async def test_requests_during_a_sweep_share_one_more(scratch, monkeypatch):
    began, gate = asyncio.Queue(), asyncio.Event()

    async def sweep(app):
        began.put_nowait(None)
        await gate.wait()

    monkeypatch.setattr(upkeep, "_compress_cold", sweep)
    compressor = (app := App(str(scratch))).get(upkeep.Compressor)
    others = asyncio.all_tasks()
    compressor.start()
    await asyncio.wait_for(began.get(), 30)
    for _ in range(5):
        compressor.start()
    (task,) = asyncio.all_tasks() - others
    gate.set()
    await asyncio.wait_for(task, 30)
    assert began.qsize() == 1
    await app.aclose()
