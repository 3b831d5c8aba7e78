"""Checks of all that a turn needs, each with its remedy."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import urlsplit

from appserver.account import policy
from appserver.account.credentials import Credentials
from appserver.account.session import of_file
from appserver.config import permissions
from appserver.config.store import ConfigStore
from appserver.config.warnings import configuration_warnings
from appserver.protocol.errors import RpcError
from appserver.providers.catalog import MAX_LIST_BYTES
from appserver.providers.conversation import ModelError
from appserver.providers.endpoint import Endpoint, locate
from appserver.providers.provider import DEFAULT_PROVIDER, Provider
from appserver.runtime.http import Http, HttpError
from appserver.version import CODEX_VERSION
from appserver.workspace.command import sandbox_problem

if TYPE_CHECKING:
    from appserver.runtime.app import App

_SIGN_IN = "Run `appserver login`, or `appserver login --with-api-key`."


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


async def examine(app: App) -> AsyncIterator[Finding]:
    yield _home(app.home)
    try:
        config = app.get(ConfigStore).load(".")
        permissions.permitted(config, permissions.choose(config, "."), ".")
        provider = Provider(app, config, config.get("model_provider", default=DEFAULT_PROVIDER))
    except RpcError as error:
        yield Finding("config", "failed", error.message, "Correct that setting. No turn can run until then.")
    else:
        path = app.get(ConfigStore).path
        yield Finding("config", "ok", path if os.path.exists(path) else f"the defaults, since there is no {path}")
        for warning in await configuration_warnings(app, "."):
            yield Finding("config", "warning", warning["summary"])
        async for finding in _provider(provider):
            yield finding
    if problem := await sandbox_problem(app):
        yield Finding("sandbox", "failed", problem, "Until then, commands ask for approval or fail.")
    else:
        yield Finding("sandbox", "ok", "a command ran in it")


def _home(home: str) -> Finding:
    nearest = home
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK):
        return Finding("home", "ok", home)
    return Finding("home", "failed", f"{nearest} is not a writable folder", "Fix its mode, or set CODEX_HOME.")


async def _provider(provider: Provider) -> AsyncIterator[Finding]:
    try:
        endpoint = await locate(provider)
    except ModelError as error:
        remedy = f"Correct `[model_providers.{provider.id}]` in config.toml."
        if "environment variable" in error.message:
            remedy = f"Set it in the environment that starts appserver, or in {provider.app.home}/.env."
        missing = Finding("credentials", "failed", error.message, remedy)
        yield account if (account := _credentials(provider)).status == "failed" else missing
        return
    yield (credentials := _credentials(provider))
    if credentials.status != "failed":
        yield await _reach(provider, endpoint)


def _credentials(provider: Provider) -> Finding:
    if variable := provider.table.get("env_key"):
        return Finding("credentials", "ok", f"the key in {variable}")
    if not provider.is_openai:
        return Finding("credentials", "ok", f"provider `{provider.id}` needs no sign-in")
    credentials = provider.app.get(Credentials)
    session, problem = credentials.current(), credentials.refresh_failure()
    if session and not problem:
        return Finding("credentials", "ok", session.describe())
    try:
        if not problem and (stored := credentials.file.read()):
            unused = of_file(stored)
            problem = policy.refusal(provider.config, chatgpt=unused.is_chatgpt, account_id=unused.account_id)
    except ValueError as error:
        problem = f"cannot use {credentials.file.path}: {error}"
    return Finding("credentials", "failed", problem or "nobody is signed in", _SIGN_IN)


async def _reach(provider: Provider, endpoint: Endpoint) -> Finding:
    # The rest of the URL may hold a secret.
    where = f"`{provider.id}` at {urlsplit(endpoint.base_url).netloc.rpartition('@')[2]}"
    query = {"client_version": CODEX_VERSION} if endpoint.authorization and endpoint.authorization.base_url else {}
    try:
        url = endpoint.url("/models", **query)
        reply = await provider.app.get(Http).fetch("GET", url, endpoint.headers, limit=MAX_LIST_BYTES)
    except HttpError as error:
        remedy = "Check that it runs, and check `base_url` and your proxy settings."
        return Finding("provider", "failed", f"cannot reach {where}: {error}", remedy)
    if reply.status == 401:
        remedy = _SIGN_IN if endpoint.authorization else "Check the key, and the provider's `env_key`."
        return Finding("provider", "failed", f"{where} refused the credentials", remedy)
    if not reply.ok:
        remedy = "If turns fail too, check `base_url`: it usually ends in /v1."
        return Finding("provider", "warning", f"{where} answered a request for its models with {reply.status}", remedy)
    return Finding("provider", "ok", f"{where} answers")
