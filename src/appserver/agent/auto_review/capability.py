"""Approvals that a model judges."""

from appserver.agent.capability import Capability


class AutoReview(Capability):
    pass
