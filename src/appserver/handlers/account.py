"""Signing in and out, and who is signed in."""

from __future__ import annotations

from typing import TYPE_CHECKING

from appserver.account.credentials import Credentials
from appserver.account.logins import Logins
from appserver.account.session import of_host
from appserver.config.store import ConfigStore
from appserver.protocol.errors import INTERNAL_ERROR, RpcError
from appserver.providers import definitions
from appserver.rpc.methods import Context, method, require_experimental
from appserver.runtime.clock import new_id
from appserver.scopes.keys import exclusive

if TYPE_CHECKING:
    from appserver.protocol.account import (
        CancelLoginAccountParams,
        CancelLoginAccountResponse,
        GetAccountParams,
        GetAccountResponse,
        GetAuthStatusParams,
        GetAuthStatusResponse,
        LoginAccountParams,
        LoginAccountResponse,
        LogoutAccountResponse,
    )

_AUTH = exclusive("account-auth")


def _requires_openai_auth(ctx: Context) -> bool:
    try:
        config = ctx.app.get(ConfigStore).load()
        provider = definitions.find(ctx.app, config, config.get("model_provider", default=definitions.DEFAULT_PROVIDER))
    except RpcError:
        return True
    return provider is None or bool(provider.get("requires_openai_auth"))


@method("account/read", scope=_AUTH)
async def read(ctx: Context, params: GetAccountParams) -> GetAccountResponse:
    """Read who is signed in, and whether the configured provider needs that."""
    credentials, required = ctx.app.get(Credentials), _requires_openai_auth(ctx)
    answer: GetAccountResponse = {
        "account": None,
        "userId": None,
        "requiresOpenaiAuth": required,
        "workspaceRouting": None,
    }
    session = await credentials.fresh(force=True) if params.get("refreshToken") else credentials.current()
    if not (required and session) or credentials.refresh_failure():
        return answer
    if not session.is_chatgpt:
        return answer | {"account": {"type": "apiKey"}}
    from appserver.account.workspaces import Workspaces

    name, answer["workspaceRouting"] = await ctx.app.get(Workspaces).describe(session.account_id)
    answer["account"] = {
        "type": "chatgpt",
        "email": session.email,
        "planType": session.plan or "unknown",
        "workspaceName": name,
    }
    return answer | {"userId": session.user_id}


@method("getAuthStatus", scope=_AUTH, listed=False)
async def read_status(ctx: Context, params: GetAuthStatusParams) -> GetAuthStatusResponse:
    """Read how the user is signed in and, on request, the key or token itself."""
    credentials, required = ctx.app.get(Credentials), _requires_openai_auth(ctx)
    session = await credentials.fresh(force=bool(params["refreshToken"])) if required else None
    token = session.secret if session and params["includeToken"] and not credentials.refresh_failure() else None
    return {"authMethod": session.mode if session else None, "authToken": token, "requiresOpenaiAuth": required}


@method("account/login/start", scope=_AUTH)
async def start_login(ctx: Context, params: LoginAccountParams) -> LoginAccountResponse:
    """Sign in with an API key or a host's tokens, or begin a ChatGPT login by browser or device code."""
    logins, credentials, login_id = ctx.app.get(Logins), ctx.app.get(Credentials), new_id()
    if params["type"] == "apiKey":
        await logins.make_way(chatgpt=False)
        await credentials.save_api_key(params["apiKey"])
        ctx.after(logins.completed)
        return {"type": "apiKey"}
    if params["type"] == "chatgptAuthTokens":
        require_experimental(ctx.peer, "account/login/start.chatgptAuthTokens")
        await logins.make_way(chatgpt=True, hosted=True)
        try:
            session = of_host(params["accessToken"], params["chatgptAccountId"], params.get("chatgptPlanType"))
        except ValueError as error:
            raise RpcError(f"failed to set external auth: {error}", INTERNAL_ERROR) from None
        credentials.host(session, ctx.peer)
        ctx.after(logins.completed)
        return {"type": "chatgptAuthTokens"}
    if params["type"] == "chatgpt":
        from appserver.account.browser import BrowserLogin

        await logins.make_way(chatgpt=True)
        url = await (browser := BrowserLogin(ctx.app)).begin(ctx.peer.name)
        logins.follow(login_id, browser)
        return {"type": "chatgpt", "loginId": login_id, "authUrl": url}
    if params["type"] == "chatgptDeviceCode":
        from appserver.account.device_code import DeviceCodeLogin

        await logins.make_way(chatgpt=True)
        url, code = await (device := DeviceCodeLogin(ctx.app)).begin()
        logins.follow(login_id, device)
        return {"type": "chatgptDeviceCode", "loginId": login_id, "verificationUrl": url, "userCode": code}
    raise RpcError("Amazon Bedrock login is not supported; configure a gateway under `model_providers` instead")


@method("account/login/cancel", scope=_AUTH)
async def cancel_login(ctx: Context, params: CancelLoginAccountParams) -> CancelLoginAccountResponse:
    """End a ChatGPT login that is under way."""
    import uuid

    try:
        login_id = str(uuid.UUID(params["loginId"]))
    except ValueError:
        raise RpcError(f"invalid login id: {params['loginId']}") from None
    if not ctx.app.get(Logins).is_pending(login_id):
        return {"status": "notFound"}
    await ctx.app.get(Logins).cancel()
    return {"status": "canceled"}


@method("account/logout", scope=_AUTH)
async def logout(ctx: Context, params: None) -> LogoutAccountResponse:
    """Delete the stored credentials, and revoke ChatGPT tokens."""
    await ctx.app.get(Logins).cancel()
    await ctx.app.get(Credentials).sign_out()
    ctx.after(ctx.app.get(Logins).announce_account)
    return {}
