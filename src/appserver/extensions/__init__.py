"""MCP servers, skills, hooks and plugins."""
