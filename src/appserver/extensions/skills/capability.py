"""Skills."""

from appserver.agent.capability import Capability


class Skills(Capability):
    pass
