"""Plugins as the backend describes them, turned into what clients see."""

from __future__ import annotations

import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

from appserver.extensions.documents import Json, listed, string, strings, table, trimmed
from appserver.extensions.plugins import views
from appserver.extensions.plugins.layout import PluginId, is_name
from appserver.extensions.plugins.manifest import declared_apps
from appserver.protocol.errors import INTERNAL_ERROR, RpcError

if TYPE_CHECKING:
    from appserver.protocol.plugins import PluginDetail, PluginSummary
    from appserver.protocol.skills import SkillSummary

GLOBAL, OWN, WORKSPACE, SHARED = (
    "openai-curated-remote",
    "created-by-me-remote",
    "workspace-directory",
    "workspace-shared-with-me",
)
TITLES = {
    GLOBAL: "OpenAI Curated Remote",
    OWN: "Created by me",
    WORKSPACE: "Workspace Directory",
    SHARED: "Shared with me",
    f"{SHARED}-private": "Shared with me",
    f"{SHARED}-unlisted": "Shared with me (unlisted)",
}
_REMOTE_ID = re.compile(r"[\w~-]+", re.ASCII)
_INTERFACE_TEXTS = (
    *("shortDescription", "longDescription", "developerName", "category", "websiteUrl", "privacyPolicyUrl"),
    *("termsOfServiceUrl", "brandColor", "composerIconUrl", "logoUrl", "logoUrlDark"),
)


def check_remote_id(remote_id: str) -> str:
    if not _REMOTE_ID.fullmatch(remote_id):
        raise RpcError("invalid remote plugin id: only ASCII letters, digits, `_`, `-`, and `~` are allowed")
    return remote_id


def texts(given: Json, *names: str) -> Any:
    """The backend spells most names with underscores."""
    return {name: string(given.get(re.sub("(?=[A-Z])", "_", name).lower(), given.get(name))) for name in names}


def plugin_id(item: Json) -> PluginId | None:
    """None for an item that we cannot place."""
    shared = {"LISTED": WORKSPACE, "UNLISTED": SHARED, "PRIVATE": SHARED}.get(str(item.get("discoverability")))
    marketplace = {"GLOBAL": GLOBAL, "USER": OWN, "WORKSPACE": shared}.get(str(item.get("scope")))
    name, is_valid = string(item.get("name")) or "", _REMOTE_ID.fullmatch(string(item.get("id")) or "")
    return PluginId(name, marketplace) if marketplace and is_valid and is_name(name) else None


def required_id(item: Json) -> PluginId:
    if not (found := plugin_id(item)):
        raise RpcError(f"remote plugin `{item.get('id')}` has an invalid id, name or scope", INTERNAL_ERROR)
    return found


def summary(item: Json, installed: Json | None) -> PluginSummary:
    release = table(item.get("release"))
    given = table(release.get("interface"))
    interface = texts(given, *_INTERFACE_TEXTS) | {
        "displayName": trimmed(release.get("display_name")),
        "capabilities": strings(given.get("capabilities")),
        "defaultPrompt": views.default_prompts(given.get("default_prompts") or given.get("default_prompt")),
        "screenshotUrls": strings(given.get("screenshot_urls")),
    }
    reason, plans = item.get("disabled_reason"), item.get("eligible_plan_types")
    reasons = ("unknown", "disabled_by_admin", "plan_not_eligible", "required_app_unavailable")
    origins = (None, "WORKSPACE_SETTING", "IMPLICIT_CANONICAL_APP")
    fields = views.policies(item.get("installation_policy"), item.get("authentication_policy")) | {
        "remotePluginId": item.get("id"),
        "version": string(release.get("version")),
        "shareContext": views.share_context(item) if item.get("scope") == "WORKSPACE" else None,
        "installed": installed is not None,
        "installedAt": _seconds(table(installed).get("installed_at")),
        "enabled": table(installed).get("enabled") is True,
        "installPolicySource": views.choice(item.get("installation_policy_source"), *origins),
        "mustShowInstallationInterstitial": item.get("must_show_installation_interstitial"),
        "availability": views.choice(item.get("status"), "AVAILABLE", "DISABLED_BY_ADMIN"),
        "disabledReason": views.choice(reason, *reasons) if reason else None,
        "eligiblePlanTypes": None if plans is None else strings(plans),
        "interface": views.interface(interface),
        "keywords": strings(release.get("keywords")),
    }
    return views.summary(required_id(item), {"type": "remote"}, fields)


def _seconds(moment: object) -> int | None:
    try:
        return int(datetime.fromisoformat(str(moment)).timestamp())
    except ValueError:
        return None


def apps(item: Json) -> dict[str, str | None]:
    """Categories by connector id."""
    release = table(item.get("release"))
    return declared_apps(release.get("app_manifest")) or dict.fromkeys(strings(release.get("app_ids")))


def detail(item: Json, installed: Json | None) -> PluginDetail:
    release, off = table(item.get("release")), strings(table(installed).get("disabled_skill_names"))
    found = views.bare_detail(summary(item, installed), None)
    found["shareUrl"], found["description"] = string(item.get("share_url")), trimmed(release.get("description"))
    found["skills"] = [_skill(table(each), off) for each in listed(release.get("skills"))]
    if found["summary"]["enabled"]:
        usable = (s for s in found["skills"] if s["enabled"] and s["name"] == release.get("onboarding_skill_name"))
        found["onboardingSkill"] = next(usable, None)
    found["mcpServers"] = sorted(set(strings([table(each).get("key") for each in listed(release.get("mcp_servers"))])))
    found["scheduledTasks"] = release.get("scheduled_tasks")
    names = ("templateId", "name", "description", "category", "canonicalConnectorId", "logoUrl", "logoUrlDark")
    found["appTemplates"] = [
        texts(each, *names, "reason") | {"materializedAppIds": strings(each.get("materialized_app_ids"))}
        for each in map(table, listed(release.get("app_templates") or release.get("unavailable_app_templates")))
    ]
    return found


def _skill(given: Json, off: list[str]) -> SkillSummary:
    names = ("displayName", "shortDescription", "iconSmallUrl", "iconLargeUrl", "brandColor", "defaultPrompt")
    interface = texts(table(given.get("interface")), *names) | {"iconSmall": None, "iconLarge": None}
    return {
        "name": string(given.get("name")) or "",
        "description": string(given.get("description")) or "",
        "shortDescription": interface["shortDescription"],
        "interface": interface if any(interface.values()) else None,
        "path": None,
        "enabled": given.get("name") not in off,
    }
