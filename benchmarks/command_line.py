"""The commands that people run, from spawn to exit."""

from functools import partial

from benchmarks.run import Figures, Run, ms, run_program
from support.mcp_setup import TINY, stdio
from support.plugins import marketplace


async def shared_commands(run: Run) -> Figures:
    marketplace(shop := run.rig.root / "shop", *(f"p{n}" for n in range(run.n(20))))
    lines = {
        "--version": [],
        "app-server --help": [],
        "app-server generate-json-schema": ["--out", "schemas"],
        "app-server generate-ts": ["--out", "types"],
        "login --with-api-key": [],
        "login status": [],
        "logout": [],
        "mcp add": ["tools", "--", "true"],
        "mcp list": ["--json"],
        "mcp remove": ["tools"],
        "plugin marketplace add": [str(shop)],
        "plugin marketplace list": [],
        "plugin marketplace upgrade": [],
        "plugin add": ["p0@shop"],
        "plugin list": [],
        "plugin remove": ["p0@shop"],
        "plugin marketplace remove": ["shop"],
    }
    figures = {
        f"`{line}`, ms": await ms(partial(run_program, run, *line.split(), *rest, stdin=b"sk-benchmark\n"))
        for line, rest in lines.items()
    }
    turn = ["run"] if run.is_ours else ["exec", "--skip-git-repo-check", "--disable", "plugins"]
    figures["`run` (`exec` in Codex), ms"] = await ms(partial(run_program, run, *turn, "go"))
    run.configure(tables=stdio("tiny", TINY))
    return figures | {"`run` with an MCP server, ms": await ms(partial(run_program, run, *turn, "go"))}


async def own_commands(run: Run) -> Figures:
    if not run.is_ours:
        return {}
    trace = str(run.rig.root / "trace")
    server = await run.rig.start("--trace", trace)
    for _ in range(run.n(20)):
        await run.finish(server, thread := await server.thread(), f"needle {run.prose(20)}")
    await server.close()
    lines = {"threads list": [], "threads show": [thread], "threads search": ["needle"], "trace": [trace], "doctor": []}
    return {
        f"`{line}`, ms": await ms(partial(run_program, run, *line.split(), *rest), 3) for line, rest in lines.items()
    }


WORKLOADS = (shared_commands, own_commands)
