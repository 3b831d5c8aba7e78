"""The tools that run commands and edit files."""

from appserver.agent.capability import Capability


class WorkspaceTools(Capability):
    pass
