import asyncio

import pytest

from appserver.runtime.app import App
from appserver.threads.user_state import UserState


async def test_values_are_shared_and_no_update_is_lost(scratch):
    apps = [App(str(scratch)) for _ in range(4)]
    states = [app.get(UserState) for app in apps]
    assert (states[0].get("t", "count"), states[0].all("count")) == (None, {})
    await asyncio.gather(*(state.update("t", "count", lambda n: (n or 0) + 1) for state in states for _ in range(5)))
    await states[1].set("section:a", "count", {"é": 1})
    with pytest.raises(ZeroDivisionError):
        await states[1].update("t", "count", lambda n: n / 0)
    assert states[0].all("count") == {"t": 20, "section:a": {"é": 1}}
    assert states[0].all("count", "section:") == {"section:a": {"é": 1}}
    assert states[0].of(["t", "other"], ["count"]) == {"t": {"count": 20}}
    await states[2].set("t", "count", None)
    assert states[3].get("t", "count") is None
    assert (scratch / "appserver/state-v1.sqlite").stat().st_mode & 0o777 == 0o600
    for app in apps:
        await app.aclose()
