"""Streamable HTTP and OAuth, against servers that are built with the official SDK."""

import asyncio
import base64
import hashlib
import itertools
import json
import socket
import tomllib
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply
from support.mcp_setup import http_server, stdio, use
from support.reference import REFERENCE

STATUS = "mcpServer/startupStatus/updated"
IN_FILE = 'mcp_oauth_credentials_store = "file"'


async def browse(url, follow=True):
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=follow) as browser:
        return await browser.get(url)


async def auth_statuses(server):
    listed = await server("mcpServerStatus/list", {"detail": "toolsAndAuthOnly"})
    return [each["authStatus"] for each in listed["data"]]


async def test_headers_and_tokens(rig):
    async with http_server("http") as url:
        rig.configure(
            tables=f"""[mcp_servers.open]
url = "{url}"
[mcp_servers.s]
url = "{url}"
bearer_token_env_var = "TOKEN"
http_headers = {{ X-Fixed = "1" }}
env_http_headers = {{ X-Named = "NAMED" }}
http_headers_helper = '''echo '{{"X-Helped": "3"}}' '''
[mcp_servers.unset]
url = "{url}"
bearer_token_env_var = "UNSET"
"""
        )
        server = await rig.start(env={"TOKEN": "t0ken", "NAMED": "2"})
        thread = await server.thread()
        for header, value in {"authorization": "Bearer t0ken", "x-fixed": "1", "x-named": "2", "x-helped": "3"}.items():
            arguments = {"threadId": thread, "server": "s", "tool": "header", "arguments": {"name": header}}
            assert (await server("mcpServer/tool/call", arguments))["content"][0]["text"] == value
        assert "UNSET" in (await server.event(STATUS, name="unset", status="failed"))["error"]
        assert (await auth_statuses(server))[:2] == ["unsupported", "bearerToken"]

        async def session():
            arguments = {
                "threadId": thread,
                "server": "open",
                "tool": "header",
                "arguments": {"name": "mcp-session-id"},
            }
            return (await server("mcpServer/tool/call", arguments))["content"][0]["text"]

        # Codex keeps no session with this server.
        if forgotten := await session():
            async with httpx2.AsyncClient(trust_env=False) as client:
                await client.delete(url, headers={"mcp-session-id": forgotten})
            assert await session() not in ("", forgotten)
    with pytest.raises(RpcError):
        await use(server, thread, "echo", text="anyone there?")
    assert (await server.turn(thread))["status"] == "completed"


async def test_login_refresh_and_expiry(rig):
    async with http_server("oauth") as url:
        rig.configure(IN_FILE, f'[mcp_servers.s]\nurl = "{url}"\n' + stdio("local", extra="enabled = false"))
        server = await rig.start()
        with pytest.raises(RpcError, match="only supported for streamable HTTP"):
            await server("mcpServer/oauth/login", {"name": "local"})
        assert await auth_statuses(server) == ["unsupported", "notLoggedIn"]

        await server("mcpServer/oauth/login", {"name": "s", "timeoutSecs": 1})
        assert "timed out" in (await server.event("mcpServer/oauthLogin/completed", success=False))["error"]

        started = await server("mcpServer/oauth/login", {"name": "s", "scopes": ["a"]})
        query = parse_qs(urlsplit(started["authorizationUrl"]).query)
        assert (query["code_challenge_method"], query["resource"]) == (["S256"], [url])
        assert (await browse(started["authorizationUrl"])).status_code == 200
        await server.event("mcpServer/oauthLogin/completed", name="s", success=True, loginId=started["loginId"])
        store = rig.home / ".credentials.json"
        [entry] = json.loads(store.read_text()).values()
        assert (store.stat().st_mode & 0o777, entry["scopes"]) == (0o600, ["a"])
        assert (await auth_statuses(server))[1] == "oAuth"

        # A refresh token works once, so two threads that find the token expired must share one refresh.
        store.write_text(store.read_text().replace(str(entry["expires_at"]), "1"))
        threads = [await server.thread(), await server.thread()]
        assert await asyncio.gather(*(use(server, each, "echo", text="in") for each in threads)) == ["in", "in"]
        assert entry["refresh_token"] not in store.read_text()


@pytest.mark.differs("a pasted callback, a refresh on 401, and a thread that joins in after the login")
async def test_the_command_line_login_is_shared_with_codex(rig):
    async def mcp(*arguments):
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(
            *rig.command, "mcp", *arguments, stdin=pipe, stdout=pipe, env=rig.env
        )

    async with http_server("oauth") as url:
        rig.configure(IN_FILE, f'[mcp_servers.s]\nurl = "{url}"')
        server = await rig.start()
        thread = await server.thread()
        assert "not logged in" in (await server.event(STATUS, status="failed"))["error"]

        login = await mcp("login", "s", "--no-browser")
        await login.stdout.readline()
        callback = (await browse((await login.stdout.readline()).decode().strip(), follow=False)).headers["location"]
        assert (await browse(callback.replace("state=", "state=x"))).status_code == 400
        assert b"Successfully logged in" in (await login.communicate(f"{callback}\n".encode()))[0]

        assert await use(server, thread, "revoke", refresh_too=False) == "revoked"
        assert await use(server, thread, "echo", text="refreshed") == "refreshed"
        codex = await rig.start(command=REFERENCE)
        assert await use(codex, await codex.thread(), "revoke", refresh_too=True) == "revoked"
        with pytest.raises(RpcError, match="needs a new login"):
            await use(server, thread, "echo", text="out")
        await server.event(STATUS, failureReason="reauthenticationRequired")

        since = len(server.log)
        await browse((await server("mcpServer/oauth/login", {"name": "s", "threadId": thread}))["authorizationUrl"])
        await server.event(STATUS, since, status="ready")
        assert b"Removed OAuth credentials" in (await (await mcp("logout", "s")).communicate())[0]
        assert (await auth_statuses(server)) == ["notLoggedIn"]


async def log_in(server):
    started = await server("mcpServer/oauth/login", {"name": "s", "scopes": ["a"]})
    page = await browse(started["authorizationUrl"])
    assert page.status_code == 200, (started, page.text)
    assert (await server.event("mcpServer/oauthLogin/completed"))["success"]
    return parse_qs(urlsplit(started["authorizationUrl"]).query)


@pytest.mark.differs("Codex does not refresh on a 401")
async def test_two_processes_share_one_refresh(rig):
    async with http_server("oauth") as url:
        rig.configure(IN_FILE, f'[mcp_servers.s]\nurl = "{url}"\nrequired = true')
        servers = [await rig.start(), await rig.start()]
        await log_in(servers[0])
        pairs = [(server, await server.thread()) for server in servers]
        await use(*pairs[0], "revoke", refresh_too=False)
        assert await asyncio.gather(*(use(*pair, "echo", text="in") for pair in pairs)) == ["in", "in"]


@pytest.mark.parametrize("method", ["none", "client_secret_basic"])
async def test_a_client_that_is_already_registered_logs_in_and_refreshes(rig, method):
    async with http_server("oauth") as url, httpx2.AsyncClient(trust_env=False) as admin:
        # Bound and not listening, the port is kept from other tests and free for the callback.
        with socket.socket() as reserved:
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            base = f"http://127.0.0.1:{(port := reserved.getsockname()[1])}/back"
            callback = f"{base}/{base64.urlsafe_b64encode(hashlib.sha256(url.encode()).digest()[:9]).decode()}"
            wanted = {"redirect_uris": [callback], "token_endpoint_auth_method": method}
            client = (await admin.post(url.replace("/mcp", "/register"), json=wanted)).json()
            oauth = {key: client[key] for key in ("client_id", "client_secret") if client.get(key)}
            oauth |= {"callback_url": callback, "callback_port": port}
            settings = "".join(f"oauth.{key} = {json.dumps(value)}\n" for key, value in oauth.items())
            rig.configure(IN_FILE, f'[mcp_servers.s]\nurl = "{url}"\n{settings}')
            query = await log_in(server := await rig.start())
        assert (query["client_id"], query["redirect_uri"]) == ([client["client_id"]], [callback])
        store = rig.home / ".credentials.json"
        [entry] = json.loads(store.read_text()).values()
        store.write_text(store.read_text().replace(str(entry["expires_at"]), "1"))
        assert await use(server, await server.thread(), "echo", text="in") == "in"
        assert entry["refresh_token"] not in store.read_text()


@pytest.mark.differs("runs both servers")
@pytest.mark.parametrize(("names_itself", "shared"), [(False, "http://127.0.0.1/all/?q=1"), (True, None)])
async def test_callbacks_equal_those_of_codex(rig, model, names_itself, shared):
    async def callbacks(command):
        adding = ["mcp", "add", "added", "--url", url, "--oauth-client-id", "c"]
        rig.configure(top)
        process = await asyncio.create_subprocess_exec(
            *command, *adding, env=rig.env | {"BROWSER": "true"}, stdout=asyncio.subprocess.PIPE
        )
        try:
            printed = (await asyncio.wait_for(process.stdout.readuntil(b"Detected OAuth"), 60)).decode()
        finally:
            process.kill()
            await process.wait()
        saved = tomllib.loads((rig.home / "config.toml").read_text())["mcp_servers"]["added"]["oauth"]
        rig.configure(top, "".join(f'[mcp_servers.s{i}]\nurl = "{url}"\n{case}\n' for i, case in enumerate(cases)))
        server, found = await rig.start(command=command), [printed, saved]
        for index in range(len(cases)):
            started = await server("mcpServer/oauth/login", {"name": f"s{index}"})
            found.append(urlsplit(parse_qs(urlsplit(started["authorizationUrl"]).query)["redirect_uri"][0])[2:])
        return found

    metadata = {f"{kind}_endpoint": f"{model.url}/{kind}" for kind in ("authorization", "token", "registration")}
    metadata |= {"issuer": model.url, "response_types_supported": ["code"]}
    metadata["authorization_response_iss_parameter_supported"] = names_itself
    model.routes["GET /.well-known/oauth-authorization-server"] = HttpReply.of_json(metadata)
    model.routes["POST /registration"] = lambda request: HttpReply.of_json(request.json | {"client_id": "new"}, 201)
    url, top = f"{model.url}/mcp", IN_FILE + (f'\nmcp_oauth_callback_url = "{shared}"' if shared else "")
    settings = itertools.product(("", 'oauth.client_id = "c"'), ("", 'oauth.callback_url = "http://127.0.0.1/own"'))
    cases = ["\n".join(each) for each in settings]
    assert await callbacks(rig.command) == await callbacks(REFERENCE)
