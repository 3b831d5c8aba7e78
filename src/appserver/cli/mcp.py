"""`appserver mcp`: the MCP servers in the user's configuration, and their logins."""

from typing import Annotated, Any, Literal

import typer

from appserver.cli.running import command_group, with_app, with_overrides
from appserver.cli.sparing import Command

Name = Annotated[str, typer.Argument(help="The server's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Registration = Annotated[
    Literal["auto", "cimd", "dcr"] | None,
    typer.Option("--oauth-client-registration", help="How this login gets a client id."),
]


class _Add(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """From the second plain word on, all belongs to the server's command, with or without a `--` before it."""
        valued = {option for param in self.params for option in param.opts if option.startswith("-")}
        index, is_named = 0, False
        while index < len(args) and (word := args[index]) != "--":
            if not word.startswith("-"):
                if is_named:
                    return super().parse_args(ctx, [*args[:index], "--", *args[index:]])
                is_named = True
            index += 2 if word in valued else 1
        return super().parse_args(ctx, args)


def register(root: typer.Typer) -> None:
    group = command_group("Manage MCP servers.")
    for command in (list_servers, get, add, remove, login, logout):
        group.command(command.__name__.removesuffix("_servers"), cls=_Add if command is add else Command)(
            with_overrides(command)
        )
    root.add_typer(group, name="mcp")


def list_servers(context: typer.Context, as_json: AsJson = False) -> None:
    """List the servers of the configuration and of plugins."""
    from appserver.extensions.mcp import commands

    with_app(context, lambda app: commands.list_servers(app, as_json))


def get(context: typer.Context, name: Name, as_json: AsJson = False) -> None:
    """Show one server."""
    from appserver.extensions.mcp import commands

    with_app(context, lambda app: commands.show(app, name, as_json))


def add(
    context: typer.Context,
    name: Name,
    command: Annotated[list[str] | None, typer.Argument(help="After `--`, what starts a stdio server.")] = None,
    env: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A variable for a stdio server.")] = None,
    url: Annotated[str | None, typer.Option(help="The address of a streamable HTTP server.")] = None,
    bearer_token_env_var: Annotated[str | None, typer.Option(help="The variable that holds its token.")] = None,
    oauth_client_id: Annotated[str | None, typer.Option(help="A client id that is already registered.")] = None,
    oauth_client_secret: Annotated[str | None, typer.Option(help="That client's secret.")] = None,
    oauth_resource: Annotated[str | None, typer.Option(help="The resource to ask tokens for.")] = None,
    registration: Registration = None,
) -> None:
    """Add a server, or replace the one of that name. One that offers OAuth is logged in to at once."""
    from appserver.extensions.mcp import commands

    client = {"client_id": oauth_client_id, "client_secret": oauth_client_secret}
    table: dict[str, Any] = {
        "url": url,
        "bearer_token_env_var": bearer_token_env_var,
        "oauth_resource": oauth_resource,
        "oauth": client if any(client.values()) else None,
    }
    if any(table.values()) if command else (env or not url):
        raise typer.BadParameter("give either --url with its options, or -- COMMAND with --env")
    if command:
        pairs = [entry.partition("=") for entry in env or ()]
        if not all(key.strip() and equals for key, equals, _ in pairs):
            raise typer.BadParameter("environment entries must be in KEY=VALUE form")
        variables = {key.strip(): value for key, _, value in pairs}
        table = {"command": command[0], "args": command[1:] or None, "env": variables or None}
    with_app(context, lambda app: commands.add(app, name, table, registration))


def remove(context: typer.Context, name: Name) -> None:
    """Remove a server."""
    from appserver.extensions.mcp import commands

    with_app(context, lambda app: commands.remove(app, name))


def login(
    context: typer.Context,
    name: Name,
    scopes: Annotated[str | None, typer.Option(metavar="SCOPE,SCOPE", help="The scopes to ask for.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL to open.")] = False,
    registration: Registration = None,
) -> None:
    """Log in to a server with OAuth."""
    from appserver.extensions.mcp import commands

    wanted = scopes.split(",") if scopes else None
    with_app(context, lambda app: commands.log_in(app, name, wanted, registration, browser=not no_browser))


def logout(context: typer.Context, name: Name) -> None:
    """Forget a server's OAuth tokens."""
    from appserver.extensions.mcp import commands

    with_app(context, lambda app: commands.log_out(app, name))
