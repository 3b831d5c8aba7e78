"""Plugins as clients see them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from appserver.extensions.documents import Json, listed, string, strings, table

if TYPE_CHECKING:
    from appserver.extensions.plugins.layout import PluginId
    from appserver.extensions.plugins.manifest import Manifest
    from appserver.protocol.plugins import (
        PluginDetail,
        PluginInterface,
        PluginMarketplaceEntry,
        PluginShareContext,
        PluginSource,
        PluginSummary,
    )

_MAX_PROMPTS = 3
_BLANK_INTERFACE: PluginInterface = {
    "displayName": None,
    "shortDescription": None,
    "longDescription": None,
    "developerName": None,
    "category": None,
    "capabilities": [],
    "websiteUrl": None,
    "privacyPolicyUrl": None,
    "termsOfServiceUrl": None,
    "defaultPrompt": None,
    "brandColor": None,
    "composerIcon": None,
    "composerIconUrl": None,
    "logo": None,
    "logoDark": None,
    "logoUrl": None,
    "logoUrlDark": None,
    "screenshots": [],
    "screenshotUrls": [],
}


def choice(value: object, *allowed: str | None) -> Any:
    """`value` if it is allowed, and else the first that is."""
    return value if value in allowed else allowed[0]


def policies(installation: object, authentication: object) -> Json:
    return {
        "installPolicy": choice(installation, "AVAILABLE", "NOT_AVAILABLE", "INSTALLED_BY_DEFAULT"),
        "authPolicy": choice(authentication, "ON_INSTALL", "ON_USE"),
    }


def summary(plugin_id: PluginId, source: PluginSource, fields: Json) -> PluginSummary:
    view: PluginSummary = {
        "id": str(plugin_id),
        "remotePluginId": None,
        "version": None,
        "localVersion": None,
        "name": plugin_id.name,
        "shareContext": None,
        "source": source,
        "installed": False,
        "installedAt": None,
        "enabled": False,
        "installPolicy": "AVAILABLE",
        "installPolicySource": None,
        "mustShowInstallationInterstitial": None,
        "authPolicy": "ON_INSTALL",
        "availability": "AVAILABLE",
        "disabledReason": None,
        "eligiblePlanTypes": None,
        "interface": None,
        "keywords": [],
    }
    return amended(view, fields)


def amended(view: PluginSummary, fields: Json) -> PluginSummary:
    return cast("PluginSummary", {**view, **fields})


def bare_detail(view: PluginSummary, marketplace_path: str | None) -> PluginDetail:
    return {
        "marketplaceName": view["id"].rpartition("@")[2],
        "marketplacePath": marketplace_path,
        "summary": view,
        "shareUrl": None,
        "description": None,
        "skills": [],
        "onboardingSkill": None,
        "hooks": [],
        "apps": [],
        "appTemplates": [],
        "mcpServers": [],
        "scheduledTasks": None,
    }


def interface(fields: Json) -> PluginInterface | None:
    given = {key: value for key, value in fields.items() if value or value == ""}
    return cast("PluginInterface", {**_BLANK_INTERFACE, **given}) if given else None


def default_prompts(given: object) -> list[str]:
    prompts = (" ".join(prompt.split()) for prompt in strings(given if isinstance(given, list) else [given]))
    return [prompt for prompt in prompts if prompt][:_MAX_PROMPTS]


def described(manifest: Manifest | None, category: str | None) -> Json:
    """The fields of a summary that a manifest gives. One without a root describes a plugin that is not here."""
    given = table(manifest.fields.get("interface")) if manifest else {}
    texts = ("displayName", "shortDescription", "longDescription", "developerName", "category", "brandColor")
    fields: Json = {}
    if given:
        fields = {key: string(given.get(key)) for key in texts}
        for link in ("website", "privacyPolicy", "termsOfService"):
            fields[f"{link}Url"] = string(given.get(f"{link}Url", given.get(f"{link}URL")))
        fields["capabilities"] = strings(given.get("capabilities"))
        fields["defaultPrompt"] = default_prompts(given.get("defaultPrompt"))
        if manifest and manifest.root:
            fields |= {key: manifest.locate(given.get(key)) for key in ("composerIcon", "logo", "logoDark")}
            fields["screenshots"] = list(filter(None, map(manifest.locate, strings(given.get("screenshots")))))
    return {
        "localVersion": manifest.version if manifest else None,
        "interface": interface(fields if category is None else {**fields, "category": category}),
        "keywords": strings(manifest.fields.get("keywords")) if manifest else [],
    }


def describe_source(source: PluginSource) -> str:
    given: Json = dict(source)
    labels = {"path": "path", "refName": "ref", "sha": "sha", "version": "version", "registry": "registry"}
    if not (where := given.get("url") or given.get("package")):
        return str(given.get("path", "remote"))
    return ", ".join([where, *(f"{label} `{given[key]}`" for key, label in labels.items() if given.get(key))])


def marketplace(name: str, path: str | None, title: str | None, plugins: list[PluginSummary]) -> PluginMarketplaceEntry:
    return {"name": name, "path": path, "interface": {"displayName": title} if title else None, "plugins": plugins}


def share_context(item: Json) -> PluginShareContext:
    """Of a plugin as the backend describes it."""
    given = item.get("share_principals")
    return {
        "remotePluginId": item["id"],
        "remoteVersion": string(table(item.get("release")).get("version")),
        "discoverability": choice(item.get("discoverability"), None, "LISTED", "UNLISTED", "PRIVATE"),
        "shareUrl": string(item.get("share_url")),
        "creatorAccountUserId": string(item.get("creator_account_user_id")),
        "creatorName": string(item.get("creator_name")),
        "sharePrincipals": None if given is None else principals(given),
        "canPublishToWorkspace": item.get("can_publish_to_workspace"),
    }


def principals(given: object) -> list[Any]:
    names = {"principalType": "principal_type", "principalId": "principal_id", "role": "role", "name": "name"}
    return [{ours: table(each).get(theirs) for ours, theirs in names.items()} for each in listed(given)]
