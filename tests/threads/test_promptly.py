import asyncio
import sqlite3
import threading
from contextlib import closing

from appserver.runtime.app import App
from appserver.runtime.files import stamp
from appserver.threads import codex_state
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


def codex_database(home, locking="NORMAL"):
    theirs = sqlite3.connect(home / "state_5.sqlite", 0, isolation_level=None)
    theirs.executescript(f"PRAGMA locking_mode = {locking}; PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 a")
    return closing(theirs)


async def test_a_database_that_codex_has_locked_is_never_waited_for_on_the_loop(scratch):
    app = App(str(scratch))

    def read():
        return codex_state.query(app, "SELECT * FROM t"), threading.get_ident()

    with codex_database(scratch, "EXCLUSIVE") as theirs:
        assert (await promptly(read))[0] == []
        # It can end only while the loop is free.
        asyncio.get_running_loop().call_soon(theirs.close)
        rows, reader = await promptly(read)
        assert (rows, reader != threading.get_ident()) == ([{"a": 1}], True)
    await app.aclose()


async def test_a_kept_connection_hinders_no_migration_or_checkpoint_and_writes_nothing(scratch):
    app, files = App(str(scratch)), [scratch / "state_5.sqlite", scratch / "state_5.sqlite-wal"]
    with codex_database(scratch) as theirs:
        assert await promptly(codex_state.query, app, "SELECT * FROM t") == [{"a": 1}]
        theirs.execute("ALTER TABLE t ADD b DEFAULT 2")
        assert await promptly(codex_state.query, app, "SELECT * FROM t") == [{"a": 1, "b": 2}]
        assert theirs.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
        theirs.execute("UPDATE t SET a = 3")
        assert await promptly(codex_state.query, app, "SELECT a FROM t") == [{"a": 3}]
    before = [*map(stamp, files)]
    await app.aclose()
    assert [*map(stamp, files)] == before
