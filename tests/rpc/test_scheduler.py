from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from appserver.scopes import keys
from appserver.scopes.scheduler import Scheduler


class Queues(RuleBasedStateMachine):
    """Holds the scheduler to a model: the first of a key's queue runs, and shared reads run with those before them."""

    def __init__(self):
        super().__init__()
        self.scheduler = Scheduler()
        self.open = []

    @rule(key=st.sampled_from("abc"), shared=st.booleans())
    def arrive(self, key, shared):
        self.open.append((key, self.scheduler.enter(key, shared)))

    @precondition(lambda self: self.open)
    @rule(data=st.data(), times=st.integers(1, 2))
    def finish_or_give_up(self, data, times):
        _, ticket = self.open.pop(data.draw(st.integers(0, len(self.open) - 1)))
        for _ in range(times):
            ticket.release()

    @invariant()
    def exactly_the_front_of_each_queue_runs(self):
        for key in "abc":
            queue = [ticket for each, ticket in self.open if each == key]
            for place, ticket in enumerate(queue):
                assert ticket.granted == (place == 0 or all(each.shared for each in queue[: place + 1]))

    @invariant()
    def nothing_is_kept_for_an_idle_key(self):
        assert len(self.scheduler) == len({key for key, _ in self.open})
        assert self.scheduler.waiting() == sum(not ticket.granted for _, ticket in self.open)


TestQueues = Queues.TestCase


def test_each_kind_of_scope_has_its_own_keys():
    params = dict.fromkeys(["threadId", "processId", "processHandle", "watchId", "sessionId", "name"], "x")
    everywhere = [keys.THREAD, keys.SEARCH_SESSION, keys.OAUTH, keys.exclusive("config"), keys.exclusive("memory")]
    per_connection = [keys.COMMAND, keys.PROCESS, keys.WATCH]
    assert len({scope.key(1, params) for scope in everywhere + per_connection}) == 8
    assert all(scope.key(1, params) == scope.key(2, params) for scope in everywhere)
    assert all(scope.key(1, params) != scope.key(2, params) for scope in per_connection)
    assert keys.shared_read("config").key(1, None) == keys.exclusive("config").key(1, None)
    assert keys.THREAD_OR_PATH.key(1, params | {"path": "/p"}) == keys.THREAD.key(1, params)
    assert keys.THREAD_OR_PATH.key(1, {"threadId": "", "path": "/p"}) is not None
    assert keys.COMMAND.key(1, {}) is None
