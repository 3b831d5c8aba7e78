"""What earlier threads taught."""

from appserver.agent.capability import Capability


class Memory(Capability):
    pass
