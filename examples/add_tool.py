"""A server whose model has one more tool. Run it as you would run `appserver`."""

from appserver import Server, ToolError

server = Server()
OWNERS = {"billing": "payments team", "search": "discovery team"}


@server.tool
def find_owner(service: str) -> str:
    """Say which team owns a service."""
    if service not in OWNERS:
        raise ToolError(f"no such service; try one of {sorted(OWNERS)}")
    return OWNERS[service]


if __name__ == "__main__":
    server.main()
