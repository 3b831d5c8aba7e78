"""What the user should hear about the configuration."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from appserver.config.document import ConfigError
from appserver.config.projects import USER_ONLY_KEYS, find_project
from appserver.config.rules import RuleStore
from appserver.config.shapes import CONFIG
from appserver.config.store import ConfigStore

if TYPE_CHECKING:
    from appserver.config.settings import Config, Layer
    from appserver.protocol.config import ConfigWarningNotification, TextPosition
    from appserver.runtime.app import App
    from appserver.runtime.peer import Peer


class _Told(set[str]):
    """What a client has heard already."""

    def __init__(self, _peer: Peer) -> None:
        super().__init__()


def warn(peers: Iterable[Peer], warnings: list[ConfigWarningNotification]) -> None:
    for warning in warnings:
        for peer in peers:
            if (text := f"{warning['summary']}{warning['details']}") not in peer.get(_Told):
                peer.get(_Told).add(text)
                peer.notify("configWarning", warning)


def notice(summary: str, details: str | None = None) -> ConfigWarningNotification:
    # A folder's name need not be UTF-8.
    summary, details = summary.encode(errors="replace").decode(), details and details.encode(errors="replace").decode()
    return {"summary": summary, "details": details}


def warn_of_configuration(app: App, peers: Iterable[Peer], cwd: str) -> None:
    """No request waits for the rules, which may take long to evaluate."""

    async def warn_of_rules(config: Config) -> None:
        warn(peers, await _rule_warnings(app, config))

    config, warnings = _examined(app, cwd)
    warn(peers, warnings)
    if config:
        app.spawn(warn_of_rules(config))


async def configuration_warnings(app: App, cwd: str) -> list[ConfigWarningNotification]:
    config, warnings = _examined(app, cwd)
    return warnings + await _rule_warnings(app, config) if config else warnings


def _examined(app: App, cwd: str) -> tuple[Config | None, list[ConfigWarningNotification]]:
    try:
        cwd = os.path.abspath(cwd)
        config = app.get(ConfigStore).load(cwd)
    except FileNotFoundError:
        return None, [notice("The server's working folder no longer exists.")]
    except ConfigError as error:
        return None, [_broken(error)]
    return config, [notice(summary) for summary in (*_untrusted(app, config, cwd), *_ignored(config))]


async def _rule_warnings(app: App, config: Config) -> list[ConfigWarningNotification]:
    if problem := (await app.get(RuleStore).load(config)).problem:
        return [notice("Error parsing rules; every command needs approval until they are fixed.", problem)]
    return []


def untrusted_reason(app: App, root: str) -> str:
    path = app.get(ConfigStore).path
    return f"To load project-local config, hooks, and exec policies, add {root} as a trusted project in {path}."


def _broken(error: ConfigError) -> ConfigWarningNotification:
    warning = notice("Invalid configuration; no turn can run until it is fixed.", error.details)
    if error.path:
        warning["path"] = error.path
    if error.line:
        place: TextPosition = {"line": error.line, "column": error.column}
        warning["range"] = {"start": place, "end": place}
    return warning


def _untrusted(app: App, config: Config, cwd: str) -> Iterable[str]:
    project = find_project(cwd, config.values, app.home)
    if folders := [folder.path for folder in project.folders if not folder.trusted]:
        yield f"Ignoring {', '.join(folders)} until the project is trusted. {untrusted_reason(app, project.root)}"


def _place(layer: Layer) -> str:
    return str(layer.source.get("file") or layer.source.get("dotCodexFolder") or "the command line")


def _ignored(config: Config) -> Iterable[str]:
    for layer in config.layers:
        place = _place(layer)
        if unknown := sorted(layer.values.keys() - CONFIG.keys()):
            yield f"Ignoring unrecognized settings in {place}: `{'`, `'.join(unknown)}`. Check for typos."
        if layer.source["type"] == "project" and (refused := sorted(layer.written.keys() & USER_ONLY_KEYS)):
            yield f"Ignoring settings in {place} that only the user's config.toml may hold: `{'`, `'.join(refused)}`."
