"""`appserver plugin ...`, with Codex's flags and JSON."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from appserver.cli.running import command_group, with_app, with_overrides
from appserver.cli.sparing import Command
from appserver.protocol.errors import RpcError

if TYPE_CHECKING:
    from appserver.extensions.plugins.layout import PluginId

Selector = Annotated[str, typer.Argument(metavar="PLUGIN[@MARKETPLACE]")]
Marketplace = Annotated[str | None, typer.Option("--marketplace", "-m", help="The marketplace's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def register(root: typer.Typer) -> None:
    plugin = command_group("Manage plugins.")
    marketplace = command_group("Manage marketplaces.")
    commands: dict[typer.Typer, dict[str, Callable[..., None]]] = {
        plugin: {"add": add, "list": list_plugins, "remove": remove},
        marketplace: {"add": subscribe, "list": list_marketplaces, "upgrade": upgrade, "remove": unsubscribe},
    }
    for group, named in commands.items():
        for name, command in named.items():
            group.command(name, cls=Command)(with_overrides(command))
    plugin.add_typer(marketplace, name="marketplace")
    root.add_typer(plugin, name="plugin")


def _show(as_json: bool, value: Any, *lines: str) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode() if as_json else "\n".join(lines))


def _columns(*rows: Sequence[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _select(selector: str, marketplace: str | None) -> PluginId:
    from appserver.extensions.plugins.layout import PluginId

    if "@" not in selector and not marketplace:
        raise RpcError("plugin requires --marketplace unless passed as <plugin>@<marketplace>")
    chosen = PluginId.parse(selector if "@" in selector else f"{selector}@{marketplace}")
    if marketplace not in (None, chosen.marketplace):
        belongs = f"belongs to marketplace `{chosen.marketplace}`"
        raise RpcError(f"plugin id `{chosen}` {belongs}, but --marketplace specified `{marketplace}`")
    return chosen


def _named(plugin_id: PluginId) -> dict[str, str]:
    return {"pluginId": str(plugin_id), "name": plugin_id.name, "marketplaceName": plugin_id.marketplace}


def add(context: typer.Context, selector: Selector, marketplace: Marketplace = None, as_json: AsJson = False) -> None:
    """Install a plugin."""
    from appserver.extensions.plugins.console import install_by_id

    chosen = _select(selector, marketplace)
    root, policy = with_app(context, lambda app: install_by_id(app, chosen))
    value = _named(chosen) | {"version": os.path.basename(root), "installedPath": root, "authPolicy": policy}
    added = f"Added plugin `{chosen.name}` from marketplace `{chosen.marketplace}`."
    _show(as_json, value, added, f"Installed plugin root: {root}")


def remove(
    context: typer.Context, selector: Selector, marketplace: Marketplace = None, as_json: AsJson = False
) -> None:
    """Uninstall a plugin."""
    from appserver.extensions.plugins.install import uninstall

    chosen = _select(selector, marketplace)
    with_app(context, lambda app: uninstall(app, chosen))
    _show(as_json, _named(chosen), f"Removed plugin `{chosen.name}` from marketplace `{chosen.marketplace}`.")


def list_plugins(
    context: typer.Context,
    marketplace: Marketplace = None,
    as_json: AsJson = False,
    available: Annotated[bool, typer.Option("--available", help="With --json, also those not installed.")] = False,
) -> None:
    """List the plugins of every marketplace."""
    from appserver.extensions.plugins.console import plugin_rows

    if available and not as_json:
        raise typer.BadParameter("requires --json", param_hint="--available")
    groups = with_app(context, lambda app: plugin_rows(app, marketplace))
    rows = [row for group in groups for row, _ in group.rows]
    value = {
        "installed": [row for row in rows if row["installed"]],
        "available": [row for row in rows if available and not row["installed"]],
    }
    lines = []
    for group in groups:
        cells = [(row["pluginId"], _status(row), row["version"] or "", source) for row, source in group.rows]
        lines += [f"Marketplace `{group.name}`", group.path or "Remote catalog", ""]
        lines += [*_columns(("PLUGIN", "STATUS", "VERSION", "SOURCE"), *cells), ""]
    nothing = f"No plugins found in marketplace `{marketplace}`." if marketplace else "No marketplace plugins found."
    _show(as_json, value, *(lines[:-1] or [nothing]))


def _status(row: dict[str, Any]) -> str:
    return f"installed, {'enabled' if row['enabled'] else 'disabled'}" if row["installed"] else "not installed"


def subscribe(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A folder, owner/repo[@ref], or a git URL.")],
    ref: Annotated[str | None, typer.Option(help="The branch, tag or commit to fetch.")] = None,
    sparse: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Check out only these paths.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add a marketplace."""
    from appserver.extensions.plugins import subscriptions
    from appserver.extensions.plugins.sources import MarketplaceSource

    parsed = MarketplaceSource.parse(source, ref, sparse or ())
    added = with_app(context, lambda app: subscriptions.add(app, parsed))
    name = added["marketplaceName"]
    said = f"Marketplace `{name}` is already added" if added["alreadyAdded"] else f"Added marketplace `{name}`"
    _show(as_json, added, f"{said} from {parsed}.", f"Installed marketplace root: {added['installedRoot']}")


def list_marketplaces(context: typer.Context, as_json: AsJson = False) -> None:
    """List the marketplaces and their folders."""
    from appserver.extensions.plugins.console import marketplace_rows

    rows = with_app(context, marketplace_rows)
    lines = _columns(("MARKETPLACE", "ROOT"), *((row["name"], row["root"]) for row in rows))
    _show(as_json, {"marketplaces": rows}, *(lines if rows else ["No plugin marketplaces in scope."]))


def upgrade(
    context: typer.Context, name: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False
) -> None:
    """Fetch one git marketplace or all, and upgrade the plugins installed from them."""
    from appserver.extensions.plugins import subscriptions

    outcome = with_app(context, lambda app: subscriptions.upgrade(app, name))
    if failures := [f"marketplace `{each['marketplaceName']}`: {each['message']}" for each in outcome["errors"]]:
        raise RpcError("failed to upgrade " + "\n".join(failures))
    idle = "All marketplaces are already up to date." if outcome["selectedMarketplaces"] else None
    lines = [f"Upgraded marketplace `{os.path.basename(root)}`: {root}" for root in outcome["upgradedRoots"]]
    _show(as_json, outcome, *(lines or [idle or "No configured Git marketplaces to upgrade."]))


def unsubscribe(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Remove a marketplace."""
    from appserver.extensions.plugins import subscriptions

    _show(as_json, with_app(context, lambda app: subscriptions.remove(app, name)), f"Removed marketplace `{name}`.")
