"""MCP servers."""

from appserver.agent.capability import Capability


class McpTools(Capability):
    pass
