"""The providers that exist: built in, configured, or added by an embedding program."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.runtime.app import App

Definition = dict[str, Any]

DEFAULT_PROVIDER = "openai"
DEFAULT_URLS = {
    "responses": "https://api.openai.com/v1",
    "chat": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
}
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
    if table is not None:
        if table.get("wire_api", "responses") not in DEFAULT_URLS:
            problem = f"must be one of {', '.join(DEFAULT_URLS)}, not `{table['wire_api']}`"
            raise RpcError(f"failed to load configuration: model_providers.{provider_id}.wire_api {problem}")
        return table
    if provider_id == "openai" and (url := config.get("openai_base_url")):
        return BUILT_IN["openai"] | {"base_url": url}
    if provider_id in ("ollama", "lmstudio") and (url := _local_url()):
        return BUILT_IN[provider_id] | {"base_url": url}
    return BUILT_IN.get(provider_id)


def _local_url() -> str | None:
    port = os.environ.get("CODEX_OSS_PORT")
    return os.environ.get("CODEX_OSS_BASE_URL") or (port and f"http://localhost:{port}/v1")
