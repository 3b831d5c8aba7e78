"""Providers as a client's settings screen shows and changes them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from appserver.config.edit import Edit, refused
from appserver.providers.definitions import BUILT_IN, CLOUDS, Definition

if TYPE_CHECKING:
    from appserver.config.settings import Config
    from appserver.config.tables import Table
    from appserver.protocol.models import GatewayAuth, ModelProviderSummary, ProviderSettings

# Where each field of a patch goes in the provider's table.
_KEYS = {
    "name": ("name",),
    "baseUrl": ("base_url",),
    "envKey": ("env_key",),
    "profile": ("aws", "profile"),
    "region": ("aws", "region"),
    "projectId": ("project_id",),
    "location": ("location",),
    "credentialFile": ("credential_file",),
}
# A user may have an `anthropic` of their own from Codex, which has none built in.
_RESERVED = (BUILT_IN.keys() | CLOUDS.keys()) - {"anthropic"}
_OTHER_AUTH = ("experimental_bearer_token", "auth", "requires_openai_auth", "http_headers", "env_http_headers")


def summary(config: Config, provider_id: str, table: Definition) -> ModelProviderSummary:
    url = table.get("base_url")
    return {
        "id": provider_id,
        "name": CLOUDS.get(provider_id) or table.get("name") or provider_id,
        "canEdit": config.get("model_providers", provider_id) is not None and can_edit(config, provider_id),
        "baseUrl": url and re.sub(r"(?<=//)[^/]*@|[?#].*", "", url),
        "settings": _settings(provider_id, table),
    }


def can_edit(config: Config, provider_id: str) -> bool:
    return provider_id != "openai" and config.requirements.get("model_providers", provider_id) is None


def _settings(provider_id: str, table: Definition) -> ProviderSettings:
    if provider_id == "openai":
        return {"type": "openai"}
    if provider_id == "gcp":
        project, location, file = (table.get(key) for key in ("project_id", "location", "credential_file"))
        return {"type": "gcp", "projectId": project, "location": location, "credentialFile": file}
    if provider_id in CLOUDS:
        aws = table.get("aws", {})
        return {"type": "bedrock", "profile": aws.get("profile"), "region": aws.get("region")}
    auth: GatewayAuth = {"mode": "none"}
    if any(table.get(key) for key in _OTHER_AUTH):
        auth = {"mode": "externallyConfigured", "envKey": table.get("env_key")}
    elif table.get("env_key"):
        auth = {"mode": "environmentVariable", "envKey": table["env_key"]}
    return {"type": "customGateway", "auth": auth}


def plan(config: Config, patch: Mapping[str, Any], stored: Table) -> tuple[str, list[Edit]]:
    """The provider's id, and the edits to the file whose values are `stored`."""
    changes = {key: value and value.strip() for key, value in patch.items() if key in _KEYS}
    provider_id, edits = patch.get("providerId"), []
    if patch["type"] == "customGateway":
        taken = {*config.get("model_providers", default=()), *stored.get("model_providers", ())}
        _check_gateway(provider_id, changes, taken)
        if provider_id is None:
            provider_id = _new_id(changes["name"], taken)
            edits.append(Edit(("model_providers", provider_id, "wire_api"), "responses"))
    assert provider_id
    if not can_edit(config, provider_id):
        raise refused("configLayerReadonly", f"Model provider `{provider_id}` is set by your administrator.")
    fields = [Edit(("model_providers", provider_id, *_KEYS[key]), value or None) for key, value in changes.items()]
    return provider_id, [Edit(("model_providers", provider_id), {}, upsert=True), *fields, *edits]


def _check_gateway(provider_id: str | None, changes: dict[str, Any], taken: set[str]) -> None:
    if provider_id in _RESERVED:
        raise _invalid("A custom provider or gateway cannot use a built-in provider ID.")
    if provider_id is not None and provider_id not in taken:
        raise refused("configPathNotFound", "Unknown provider ID.")
    if not changes.get("name", provider_id):
        raise _invalid("Enter a provider name.")
    if provider_id is None and changes.get("baseUrl") is None:
        raise _invalid("A base URL is required to create a custom provider.")
    if changes.get("baseUrl") is not None and not _is_plain_url(changes["baseUrl"]):
        raise _invalid("Enter an HTTP(S) base URL without credentials, a query, or a fragment.")
    if changes.get("envKey") and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", changes["envKey"]):
        raise _invalid("Invalid API key environment variable name.")


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        plain = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        return False
    return bool(plain) and not re.search(r"[?#\s]", text)


def _new_id(name: str, taken: set[str]) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:64].strip("-") or "custom"
    if slug in _RESERVED:
        raise _invalid("This name is reserved for a built-in provider. Enter a different custom provider name.")
    candidates = itertools.chain([slug], (f"{slug}-{number}" for number in itertools.count(2)))
    return next(each for each in candidates if each not in taken)


def _invalid(message: str) -> Exception:
    return refused("configValidationError", message)
