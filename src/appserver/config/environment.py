"""`shell_environment_policy`: which variables a command gets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from appserver.config.settings import Config

_CORE = ("PATH", "SHELL", "TMPDIR", "TEMP", "TMP", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "USER")
_SECRET_PATTERNS = ("*KEY*", "*SECRET*", "*TOKEN*")
_BUILT_IN_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "ANTHROPIC_API_KEY")


def provider_key_names(config: Config) -> set[str]:
    """The variables from which any provider takes a credential."""
    names = set(_BUILT_IN_KEYS)
    for table in config.get("model_providers", default={}).values():
        names.update([table.get("env_key", ""), *table.get("env_http_headers", {}).values()])
    return names


def possible_key_names(names: Iterable[str], broken: str) -> set[str]:
    """Those of `names` that may hold a credential, by their looks or by the text of a `broken` configuration."""
    values = {*re.findall(r"(?:env_key|[=:])[^\w\[\n]{0,32}(\w[\w.-]*)", broken)}.difference(_CORE)
    return {name for name in names if name in values or _matches(name, _SECRET_PATTERNS)}


def command_environment(config: Config, inherited: Mapping[str, str]) -> dict[str, str]:
    """No provider's key is inherited, whatever the policy. Only its `set` table can pass one on."""
    policy = config.get("shell_environment_policy", default={})
    filters = policy.get("filters", {})
    excluded = [*policy.get("exclude", ()), *(name for name, action in filters.items() if action == "exclude")]
    included = [*policy.get("include_only", ()), *(name for name, action in filters.items() if action == "include")]
    if not policy.get("ignore_default_excludes", True):
        excluded += _SECRET_PATTERNS
    inherit, keys = policy.get("inherit", "all"), provider_key_names(config)
    env = {
        name: value
        for name, value in inherited.items()
        if (inherit == "all" or (inherit == "core" and name.upper() in _CORE))
        and name not in keys
        and not (excluded and _matches(name, excluded))
    }
    env |= {name: str(value) for name, value in policy.get("set", {}).items()}
    return {name: value for name, value in env.items() if _matches(name, included)} if included else env


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)
