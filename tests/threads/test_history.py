import asyncio
import threading

from appserver.threads.history import History
from appserver.threads.records import ContextAdded
from support.history import message


async def test_a_change_does_not_wait_for_the_stored_context_and_comes_after_it():
    earlier, later, last = (message("user", said) for said in ("earlier", "later", "last"))
    begun, may_finish = threading.Event(), threading.Event()

    def stored():
        begun.set()
        assert may_finish.wait(10)
        yield ContextAdded(None, earlier)

    history = History(stored())
    restoring = asyncio.create_task(history.restored())
    assert await asyncio.to_thread(begun.wait, 10)
    history.apply(ContextAdded(None, later))
    may_finish.set()
    await restoring
    history.apply(ContextAdded(None, last))
    assert history.context == [earlier, later, last]
