import re
import subprocess

import pytest

from appserver.testing.rig import APPSERVER
from support.reference import REFERENCE


def run(rig, *arguments, **options):
    return subprocess.run(
        [*rig.command, *arguments], env=rig.env, capture_output=True, text=True, timeout=60, **options
    )


async def test_the_probes_of_clients_succeed(rig):
    assert "codex-cli 0.173.0" in run(rig, "--version").stdout
    helped = run(rig, "app-server", "--help")
    assert helped.returncode == 0
    assert all(word in helped.stdout for word in ("--listen", "--config", "--enable", "generate-ts"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["-c", "model=chosen"], []),
        (["--config", 'model="chosen"'], ["--listen", "stdio://"]),
        (["--config=model=other"], ["-c", "model=chosen", "--enable", "memories", "--disable", "plugins"]),
        ([], ["-cmodel=chosen", "--analytics-default-enabled"]),
    ],
)
async def test_every_spelling_serves_with_its_overrides(rig, before, after):
    server = await rig.start(*after, command=[*rig.command, *before])
    config = (await server("config/read", {}))["config"]
    assert config["model"] == "chosen"
    assert "--enable" not in after or config["features"]["memories"] is True


@pytest.mark.differs("our messages")
async def test_a_wrong_command_line_says_why(rig):
    causes = {("--stdio", "-c", "oops"): "KEY=VALUE", ("--nonsense",): "--nonsense", ("--listen", "ftp://x"): "ftp://x"}
    for arguments, cause in causes.items():
        finished = run(rig, *arguments, input="")
        assert (finished.returncode > 0, finished.stdout) == (True, "")
        assert cause in finished.stderr


@pytest.mark.differs("our modules")
async def test_a_first_turn_loads_no_heavy_library_or_unused_feature(rig):
    server = await rig.start(command=[APPSERVER[0], "-X", "importtime", *APPSERVER[1:]])
    assert (await server.turn(await server.thread()))["status"] == "completed"
    loaded = {line.rpartition("|")[2].strip() for line in (rig.root / "stderr.log").read_text().splitlines()}
    assert "appserver.agent.turn" in loaded
    heavy = {"pydantic", "typer", "structlog", "mcp", "yaml", "tomli_w", "websockets", "cryptography", "inotify_simple"}
    assert loaded & (heavy | {"appserver.extensions", "appserver.protocol.threads"}) == set()


async def test_a_strict_configuration_has_no_unknown_key(rig):
    assert await (await rig.start("--strict-config")).thread()
    for flags in (("--strict-config", "app-server"), ("app-server", "--strict-config")):
        finished = run(rig, *flags, "-c", "modle=1", input="")
        assert (finished.returncode, "unknown configuration field `modle`" in finished.stderr) == (1, True)


@pytest.mark.differs("our modules")
@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("app-server --help", {"asyncio", "appserver.cli.mcp", "pydantic"}),
        *((line, {"pydantic"}) for line in ("logout", "mcp list --json", "plugin marketplace list", "threads list")),
        ("generate-ts --out types", {"asyncio", "appserver.handlers"}),
        ("mcp list", {"appserver.cli.plugin", "mcp"}),
        ("threads list -n 3", {"appserver.cli.mcp", "appserver.extensions"}),
    ],
)
async def test_a_command_loads_only_what_it_needs(rig, line, unused):
    rig.command = [APPSERVER[0], "-v", *APPSERVER[1:]]
    finished = run(rig, *line.split(), cwd=rig.cwd)
    loaded = set(re.findall(r"^import '([\w.]+)'", finished.stderr, re.MULTILINE))
    assert finished.returncode == 0
    assert loaded & {"typer", "rich", *unused} == {"typer"}


@pytest.mark.differs("our commands")
async def test_help_lists_every_command_and_a_typo_gets_a_suggestion(rig):
    listed = set(re.findall(r"^  ([a-z-]+)  ", run(rig, "--help").stdout.partition("Commands:")[2], re.MULTILINE))
    assert listed >= {"app-server", "doctor", "generate-ts", "login", "logout", "mcp", "plugin", "run", "threads"}
    assert "Did you mean 'plugin'" in run(rig, "plugn").stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[tui.effects]\nshimer = true", "config.toml:2:1: unknown configuration field `tui.effects.shimer`"),
        ("[features]\nmemorys = true", "config.toml:2:1: unknown configuration field `features.memorys`"),
        ("[profiles.a.tui]\nthem = 1", "unknown configuration field `profiles.a.tui.them`"),
        (
            '[mcp_servers.a]\ncommand = "x"\narg = []',
            "config.toml:3:1: unknown configuration field `mcp_servers.a.arg`",
        ),
        ('[[skills.config]]\nname = "a"\nenabled = true\nx = 1', "unknown configuration field `skills.config.0.x`"),
        ("[browser_use.origins.a]\nx = 1", "unknown configuration field `browser_use.origins.a.x`"),
        ('desktop.x = 1\nhooks.x = []\nplugins."a@b".x = 1\napps.a.x = 1\notel.span_attributes.x = "y"', ""),
        ('tui.notifications = true\ntui.keymap.composer.redo = "ctrl-r"\nfeatures.collab = false', ""),
    ],
)
async def test_a_strict_configuration_is_checked_inside_tables(rig, text, said):
    (rig.home / "config.toml").write_text(f"{text}\n")
    finished = run(rig, "app-server", "--strict-config", "--disable", "plugins", input="")
    assert (finished.returncode, said in finished.stderr) == (bool(said), True), finished.stderr


async def test_every_feature_of_codex_passes_as_strict(rig):
    listed = subprocess.run([*REFERENCE, "features", "list"], env=rig.env, capture_output=True, text=True, check=True)
    names = re.findall(r"^\w+(?= )", listed.stdout, re.MULTILINE)
    (rig.home / "config.toml").write_text("".join(f"features.{name} = false\n" for name in names))
    finished = run(rig, "app-server", "--strict-config", input="")
    assert (len(names) > 100, finished.returncode) == (True, 0), finished.stderr
