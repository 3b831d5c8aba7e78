"""The user's hooks."""

from appserver.agent.capability import Capability


class Hooks(Capability):
    pass
