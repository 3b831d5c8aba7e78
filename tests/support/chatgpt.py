"""A fake of the ChatGPT backend and its sign-in service, on the rig's HTTP server. The reference accepts it too.

chatgpt = sign_in(rig)
chatgpt.route("GET /ps/plugins/installed", {"plugins": []})
server = await rig.start(env=chatgpt.env)
"""

import base64
import itertools
import json
import time

from appserver.testing.model import HttpReply

ACCOUNT_ID, USER_ID, EMAIL = "account-1", "user-1", "user@example.com"
PREFIX = "/backend"


def jwt(account_id=ACCOUNT_ID, plan="pro", lifetime=3600, **more):
    auth = {"chatgpt_account_id": account_id, "chatgpt_user_id": USER_ID, "chatgpt_plan_type": plan}
    claims = {"email": EMAIL, "exp": int(time.time()) + lifetime, "https://api.openai.com/auth": auth, **more}
    parts = (json.dumps({"alg": "none", "typ": "JWT"}), json.dumps(claims), "signature")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


class FakeChatgpt:
    def __init__(self, rig):
        self.rig, self.url = rig, rig.model.url
        # The tokens that work now. A refresh token works once.
        self.access_tokens, self.refresh_tokens = set(), set()
        self._serials = itertools.count()
        self.env = {
            "CODEX_APP_SERVER_LOGIN_ISSUER": self.url,
            "CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{self.url}/oauth/token",
            "CODEX_REVOKE_TOKEN_URL_OVERRIDE": f"{self.url}/oauth/revoke",
        }
        rig.model.routes["POST /oauth/token"] = self._token
        rig.model.routes["POST /oauth/revoke"] = self._revoke
        account = {
            "id": ACCOUNT_ID,
            "name": "Workspace",
            "structure": "workspace",
            "workspace_backend_origin": self.url.replace("http:", "https:"),
            "account_routing_override": "NO_CONSTRAINT",
        }
        self.route("GET /api/codex/accounts/check", {"accounts": [account]})

    def route(self, endpoint, answer):
        """Serves "METHOD /path" to a valid token. `answer` is JSON, an `HttpReply`, or a function of the request."""
        method, path = endpoint.split()

        def respond(request):
            if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.access_tokens:
                return HttpReply.of_json({"detail": "Unauthorized"}, 401)
            reply = answer(request) if callable(answer) else answer
            return HttpReply.of_json(reply) if isinstance(reply, dict | list) else reply

        self.rig.model.routes[f"{method} {PREFIX}{path}"] = respond

    def received(self, endpoint):
        """The requests so far to "METHOD /path" of the backend, or of the sign-in service."""
        method, path = endpoint.split()
        return [
            each for each in self.rig.model.received if each.method == method and each.path in (path, PREFIX + path)
        ]

    def issue(self, **claims):
        serial = next(self._serials)
        tokens = {
            "id_token": jwt(**claims),
            "access_token": jwt(jti=serial, **claims),
            "refresh_token": f"refresh-{serial}",
        }
        self.access_tokens.add(tokens["access_token"])
        self.refresh_tokens.add(tokens["refresh_token"])
        return tokens

    def offer_device_code(self):
        """The user enters the code between the first poll and the second."""
        grant = {"authorization_code": "code", "code_challenge": "challenge", "code_verifier": "verifier"}
        polls = [HttpReply.of_json(grant), HttpReply.of_json({}, 403)]
        ticket = {"device_auth_id": "device", "user_code": "ABCD-1234", "interval": "0"}
        self.rig.model.routes["POST /api/accounts/deviceauth/usercode"] = HttpReply.of_json(ticket)
        self.rig.model.routes["POST /api/accounts/deviceauth/token"] = lambda _: polls.pop()

    def _token(self, request):
        if "json" in request.headers["content-type"]:
            if request.json["refresh_token"] not in self.refresh_tokens:
                return HttpReply.of_json({"error": {"code": "refresh_token_reused"}}, 401)
            self.refresh_tokens.remove(request.json["refresh_token"])
        return HttpReply.of_json(self.issue())

    def _revoke(self, request):
        self.refresh_tokens.discard(request.json["token"])
        return HttpReply.of_json({})


def sign_in(rig, **claims):
    """Writes the auth.json of a ChatGPT account, and gives the fake that knows its tokens."""
    chatgpt = FakeChatgpt(rig)
    stored = {
        "auth_mode": "chatgpt",
        "OPENAI_API_KEY": None,
        "tokens": chatgpt.issue(**claims) | {"account_id": claims.get("account_id", ACCOUNT_ID)},
        "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    (rig.home / "auth.json").write_text(json.dumps(stored))
    return chatgpt


def app_tool(app, action, meta=None, **hints):
    """A tool of a connected app, as the backend lists it."""
    name = app.title()
    about = {"connector_id": app, "connector_name": name, "connector_description": f"About {name}"}
    own = {"link_id": f"link-{app}", "_codex_apps": {"resource_uri": f"/{app}/link-{app}/{action}"}}
    return {
        "name": f"{app}_{action}",
        "title": f"{name}_{action}",
        "description": f"Does {action}.",
        "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
        "annotations": hints,
        "_meta": about | own | (meta or {}),
    }


class HostedApps:
    """The backend's MCP server, which has the tools of the account's connected apps."""

    ENDPOINT = "POST /api/codex/ps/mcp"

    def __init__(self, chatgpt, *tools):
        self.chatgpt, self.tools = chatgpt, list(tools)
        self.result = {"content": [{"type": "text", "text": "done"}]}
        chatgpt.route(self.ENDPOINT, self._answer)
        method, path = self.ENDPOINT.split()
        routes = chatgpt.rig.model.routes
        checked = routes[f"{method} {PREFIX}{path}"]
        # Codex sends the account's token to an MCP server only on OpenAI's own hosts, so its requests come without.
        routes[f"{method} {PREFIX}{path}"] = lambda request: (
            self._reply(request) if request.headers["user-agent"].startswith("codex") else checked(request)
        )

    def asked(self, method):
        """The params of each such request so far."""
        messages = [each.json for each in self.chatgpt.received(self.ENDPOINT)]
        return [each.get("params") for each in messages if each.get("method") == method]

    def _reply(self, request):
        answer = self._answer(request)
        return HttpReply.of_json(answer) if isinstance(answer, dict) else answer

    def _answer(self, request):
        asked = request.json
        if "id" not in asked:
            return HttpReply(b"", 202, {})
        params = asked.get("params") or {}
        hello = {"capabilities": {"tools": {}, "resources": {}}, "serverInfo": {"name": "apps", "version": "1"}}
        result = {
            "initialize": hello | {"protocolVersion": params.get("protocolVersion")},
            "tools/list": {"tools": self.tools},
            "tools/call": self.result,
            "resources/list": {"resources": []},
            "resources/read": {"contents": [{"uri": params.get("uri"), "text": "<p>"}]},
        }.get(asked["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        return {"jsonrpc": "2.0", "id": asked["id"], **outcome}
