import asyncio
import threading

from appserver.runtime.app import App
from appserver.threads.promptly import holding, promptly
from appserver.threads.user_state import UserState


async def test_a_read_that_would_wait_leaves_the_loop_free():
    lock = threading.Lock()

    def read():
        with holding(lock):
            return threading.get_ident()

    assert await promptly(read) == threading.get_ident()
    lock.acquire()
    asyncio.get_running_loop().call_soon(lock.release)
    assert await promptly(read) != threading.get_ident()


async def test_a_long_read_of_the_store_is_cut_short_and_gives_all_from_a_thread(scratch):
    app, wanted = App(str(scratch)), {f'"é{number}': [number] for number in range(30_000)}
    state, runs = app.get(UserState), []
    await state.transact(lambda values: [values.set(f"a:{name}", "key", value) for name, value in wanted.items()])
    assert state.get("b", "key") is None

    def read():
        runs.append(threading.get_ident())
        return state.named("a:", "key")

    assert await promptly(read) == wanted
    assert runs[0] == threading.get_ident() != runs[1]
    await app.aclose()
