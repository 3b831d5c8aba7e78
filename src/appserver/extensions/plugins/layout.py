"""Plugin ids, and where installed plugins lie in Codex's home."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from appserver.protocol.errors import RpcError

UNVERSIONED = "local"
_NAME = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)
_VERSION = re.compile(r"(?!\.\.?$)[\w.+-]+", re.ASCII)
_SEMVER = re.compile(r"(\d{1,20})\.(\d{1,20})\.(\d{1,20})(?:-([^+]+))?(?:\+.+)?")


def is_name(name: str) -> bool:
    return len(name) <= 200 and bool(_NAME.fullmatch(name))


def check_name(name: str, kind: str) -> str:
    if not is_name(name):
        raise RpcError(
            f"invalid {kind} name: only ASCII letters, digits, `_`, `-` and inner dots are allowed: `{name}`"
        )
    return name


def check_version(version: str) -> str:
    if not _VERSION.fullmatch(version):
        raise RpcError("invalid plugin version: only ASCII letters, digits, `.`, `+`, `_`, and `-` are allowed")
    return version


def marketplace_clone(home: str, name: str) -> str:
    return f"{home}/.tmp/marketplaces/{name}"


class PluginId(NamedTuple):
    name: str
    marketplace: str

    def __str__(self) -> str:
        return f"{self.name}@{self.marketplace}"

    @classmethod
    def parse(cls, key: str) -> PluginId:
        name, _, marketplace = key.rpartition("@")
        if not name or not marketplace:
            raise RpcError(f"invalid plugin key `{key}`; expected <plugin>@<marketplace>")
        return cls(check_name(name, "plugin"), check_name(marketplace, "marketplace"))

    def versions_folder(self, home: str) -> str:
        return f"{home}/plugins/cache/{self.marketplace}/{self.name}"

    def data_folder(self, home: str) -> str:
        return f"{home}/plugins/data/{self.name}-{self.marketplace}"

    def installed_root(self, home: str) -> str | None:
        """The version that Codex would use."""
        folder = self.versions_folder(home)
        try:
            with os.scandir(folder) as entries:
                versions = [e.name for e in entries if e.is_dir(follow_symlinks=False) and _VERSION.fullmatch(e.name)]
        except OSError:
            return None
        return f"{folder}/{max(versions, key=_precedence)}" if versions else None


def _precedence(version: str) -> tuple[object, ...]:
    if not (match := _SEMVER.fullmatch(version)):
        return version == UNVERSIONED, (), version
    major, minor, patch, early = match.groups()
    steps = [(0, int(step), "") if step.isdigit() else (1, 0, step) for step in (early or "").split(".")]
    return False, (int(major), int(minor), int(patch), not early, steps), version
