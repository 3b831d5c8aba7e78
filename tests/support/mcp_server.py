"""An MCP server built with the official SDK. With no argument it speaks stdio; `http` and `oauth` print their port."""

import base64
import os
import secrets
import socket
import sys
import time

import anyio
import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.shared.auth import OAuthToken
from mcp_types import ToolAnnotations
from pydantic import BaseModel

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
READS = ToolAnnotations(read_only_hint=True)


class Colour(BaseModel):
    colour: str


class Authority:
    """Approves whoever asks. A refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        found = self.refresh.pop(refresh_token, None)
        # Long enough for a second refresh to arrive meanwhile.
        await anyio.sleep(0.3)
        return found

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, authorization_code):
        return await self.exchange_refresh_token(client, None, authorization_code.scopes)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))


def build(**options):
    server = MCPServer("sample", instructions="Sample tools.", version="1.2", log_level="CRITICAL", **options)

    @server.tool(annotations=READS)
    def echo(text: str) -> str:
        """Say it back."""
        return text

    @server.tool(structured_output=False)
    def write(path: str) -> str:
        """Make a file."""
        with open(path, "a") as file:
            file.write("x")
        return "written"

    @server.tool(annotations=READS)
    def whoami() -> dict[str, object]:
        return {"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}

    @server.tool(annotations=READS, structured_output=False)
    def header(name: str, ctx: Context) -> str:
        return ctx.request_context.request.headers.get(name, "")

    @server.tool(annotations=READS, structured_output=False)
    def picture():
        return ["a dot", Image(data=base64.b64decode(DOT), format="png")]

    @server.tool(annotations=READS, structured_output=False)
    async def slow(seconds: float, ctx: Context) -> str:
        await ctx.report_progress(1, 2, "halfway")
        await anyio.sleep(seconds)
        return "done"

    @server.tool(annotations=READS, structured_output=False)
    async def ask(ctx: Context) -> str:
        answer = await ctx.elicit("Which colour?", Colour)
        return answer.data.colour if answer.action == "accept" else answer.action

    @server.tool(annotations=READS, structured_output=False)
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "new", name="grown")
        await ctx.session.send_tool_list_changed()
        return "grew"

    @server.tool(annotations=READS)
    def broken() -> str:
        raise ValueError("out of order")

    @server.tool(annotations=READS)
    def die() -> str:
        os._exit(3)

    @server.resource("note://greeting", mime_type="text/plain")
    def greeting() -> str:
        return "héllo"

    @server.resource("note://by/{name}")
    def by_name(name: str) -> str:
        return f"for {name}"

    return server


def serve_http(with_oauth):
    listener = socket.create_server(("127.0.0.1", 0))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    if with_oauth:
        registration = ClientRegistrationOptions(enabled=True, valid_scopes=["a", "b"], default_scopes=["a", "b"])
        auth = AuthSettings(
            issuer_url=origin,
            validate_token_resource=False,
            resource_server_url=f"{origin}/mcp",
            client_registration_options=registration,
        )
        server = build(auth_server_provider=(authority := Authority()), auth=auth)

        @server.tool(annotations=READS, structured_output=False)
        def revoke(refresh_too: bool) -> str:
            authority.access.clear()
            if refresh_too:
                authority.refresh.clear()
            return "revoked"
    else:
        server = build()
    print(f"{origin}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_http(sys.argv[1] == "oauth")
    else:
        build().run()
