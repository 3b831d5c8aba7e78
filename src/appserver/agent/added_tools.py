"""Tools that an embedding program has added."""

from appserver.agent.capability import Capability


class AddedTools(Capability):
    pass
