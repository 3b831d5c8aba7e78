"""A coding agent server that speaks the Codex app-server protocol."""

# Every start of the server runs this file, so it imports nothing, not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from appserver.agent.tool import ToolError
    from appserver.client.client import Client, Message
    from appserver.embedding import Server
    from appserver.protocol.errors import RpcError
    from appserver.providers.conversation import ModelRequest
    from appserver.rpc.methods import Context

__all__ = ["Client", "Context", "Message", "ModelRequest", "RpcError", "Server", "ToolError"]

if not TYPE_CHECKING:
    _HOMES = {
        "Client": "client.client",
        "Context": "rpc.methods",
        "Message": "client.client",
        "ModelRequest": "providers.conversation",
        "RpcError": "protocol.errors",
        "Server": "embedding",
        "ToolError": "agent.tool",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'appserver' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"appserver.{_HOMES[name]}"), name)
