"""The providers that exist: built in, configured, or added by an embedding program."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError
from appserver.providers.conversation import ModelError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

Definition = dict[str, Any]

DEFAULT_PROVIDER = "openai"
_OWN_KEYS = ("env_key", "experimental_bearer_token", "auth")
WIRE_APIS = ("responses", "chat", "anthropic")
BUILT_IN: dict[str, Definition] = {
    "openai": {
        "name": "OpenAI",
        "requires_openai_auth": True,
        "env_http_headers": {"openai-organization": "OPENAI_ORGANIZATION", "openai-project": "OPENAI_PROJECT"},
    },
    "anthropic": {"name": "Anthropic", "wire_api": "anthropic", "env_key": "ANTHROPIC_API_KEY"},
    "ollama": {"name": "Ollama", "wire_api": "chat", "base_url": "http://localhost:11434/v1"},
    "lmstudio": {"name": "LM Studio", "wire_api": "chat", "base_url": "http://localhost:1234/v1"},
}
# Codex signs requests to these with a cloud's own credentials. We reach them only as gateways, at a `base_url`.
CLOUDS = {
    "amazon-bedrock": "Amazon Bedrock Mantle",
    "amazon-bedrock-runtime": "Amazon Bedrock Runtime",
    "gcp": "Google Cloud Vertex AI",
}


def find(app: App, config: Config, provider_id: str) -> Definition | None:
    if provider_id in app.additions.providers:
        return {"name": provider_id, "wire_api": "embedded"}
    table: Definition | None = config.get("model_providers", provider_id)
    if table is None:
        return _built_in(config, provider_id)
    if table.get("wire_api", "responses") not in WIRE_APIS:
        problem = f"must be one of {', '.join(WIRE_APIS)}, not `{table['wire_api']}`"
        raise RpcError(f"failed to load configuration: model_providers.{provider_id}.wire_api {problem}")
    # A table that only tunes a built-in provider must not send its key or its conversation to OpenAI.
    if table.get("base_url") or not (built_in := _built_in(config, provider_id)):
        return table
    if table.keys() & {"auth", "experimental_bearer_token"}:
        built_in = {key: value for key, value in built_in.items() if key != "env_key"}
    return built_in | {key: value for key, value in table.items() if key != "base_url"}


def uses_account(table: Definition) -> bool:
    """Whether its requests carry the user's OpenAI credentials. A key of its own comes first."""
    return bool(table.get("requires_openai_auth")) and not any(map(table.get, _OWN_KEYS))


def default_url(provider_id: str, table: Definition) -> str:
    """The vendor's, for a table without a `base_url`, unless the table seems to be meant for another server."""
    wire_api, problem = table.get("wire_api", "responses"), None
    if provider_id in CLOUDS:
        problem = " and an `env_key`: cloud sign-in is not supported"
    elif stray := [key for key in table if re.search("url|api.?base|endpoint|host", key, re.IGNORECASE)]:
        problem = ": it is empty" if stray[0] == "base_url" else f": `{stray[0]}` is not a setting"
    elif wire_api == "chat" and not table.get("requires_openai_auth"):
        problem = ": many servers speak that `wire_api`"
    if problem:
        raise ModelError(f"provider `{provider_id}` needs a `base_url`{problem}")
    return "https://api.anthropic.com/v1" if wire_api == "anthropic" else "https://api.openai.com/v1"


def _built_in(config: Config, provider_id: str) -> Definition | None:
    if provider_id == "openai" and (url := config.get("openai_base_url")):
        return BUILT_IN["openai"] | {"base_url": url}
    if provider_id in ("ollama", "lmstudio") and (url := _local_url()):
        return BUILT_IN[provider_id] | {"base_url": url}
    return BUILT_IN.get(provider_id)


def _local_url() -> str | None:
    port = os.environ.get("CODEX_OSS_PORT")
    return os.environ.get("CODEX_OSS_BASE_URL") or (port and f"http://localhost:{port}/v1")
