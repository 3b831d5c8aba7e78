"""Runs each workload on Codex and on appserver in alternating rounds, and prints a table. Linux only.

Exits with 1 when a figure misses its target or its limit.
"""

import argparse
import ctypes
import gc
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import uvloop

from appserver.testing import Rig
from benchmarks import chart, command_line, core, device_keys, floors, health, thread_tours, workspace_tours
from benchmarks.run import CODEX, OURS, Run

GROUPS = {
    "core": core.WORKLOADS,
    "methods": thread_tours.WORKLOADS + workspace_tours.WORKLOADS + device_keys.WORKLOADS,
    "cli": command_line.WORKLOADS,
    "health": health.WORKLOADS,
    "floors": floors.WORKLOADS,
}
WORKLOADS = {workload.__name__: workload for group in GROUPS.values() for workload in group}
# For every figure that has no target of its own.
AIM = 2.0
# "About ten times": the rest is room for noise.
MAX_GROWTH = 13.0
_LIBC, _M_TRIM_THRESHOLD, _M_MMAP_MAX = ctypes.CDLL(None), -1, -4


async def measure(name: str, options: argparse.Namespace, times: int = 1) -> dict[str, dict[str, float]]:
    """The median of each figure, by side."""
    workload = WORKLOADS[name]
    # Codex has only the Responses API, so it is compared on that.
    sides = {CODEX: "responses", OURS: options.wire_api}
    is_solo = workload in health.WORKLOADS + floors.WORKLOADS
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    # Codex sets up no sandbox for a home under /tmp.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as inputs:
        for _ in range(1 if is_solo else options.rounds):
            for side in [OURS] if is_solo or options.alone or options.growth else sides:
                async with Rig(Path(tempfile.mkdtemp(dir=inputs)), [side]) as rig:
                    rng = random.Random(options.seed)
                    run = Run(rig, Path(inputs), options.scale * times, rng, options.over, sides[side])
                    if options.used_home:
                        await run.use_home_with_codex()
                    run.configure()
                    # A pause of this client would count against the server.
                    gc.collect()
                    _LIBC.malloc_trim(0)
                    for figure, value in (await workload(run)).items():
                        samples[figure][side].append(value)
    return {
        figure: {side: statistics.median(each) for side, each in by_side.items()} for figure, by_side in samples.items()
    }


async def growth(names: list[str], options: argparse.Namespace) -> list[str]:
    """Prints what ten times the input costs appserver, and gives the figures that grow too fast."""
    print(f"\n| {'Figure':52} | {'Small':>9} | {'Large':>9} | {'Growth':>6} |\n| --- {'| ---: ' * 3}|")
    missed = []
    for name in names:
        small, large = await measure(name, options), await measure(name, options, 10)
        for figure in small:
            before, after = small[figure][OURS], large[figure][OURS]
            # A figure in microseconds is the cost of one of many.
            factor = after / before * (10 if figure.endswith(", us") else 1)
            missed += [figure] * (factor > MAX_GROWTH)
            print(f"| {figure:52} | {before:9.2f} | {after:9.2f} | {factor:6.1f} |", flush=True)
    return missed


async def compare(names: list[str], options: argparse.Namespace) -> list[str]:
    """Prints each figure beside Codex's or its limit, and gives those that miss."""
    has_targets = options.over == "stdio" and options.wire_api == "responses"
    print(f"\n| {'Figure':52} | {'Codex':>9} | {'Ours':>9} | {'Ratio':>6} | {'Target':>7} |\n| --- {'| ---: ' * 4}|")
    ratios, missed = {}, []
    for name in names:
        for figure, by_side in (await measure(name, options)).items():
            ours, theirs, ratio, goal = by_side.get(OURS), by_side.get(CODEX), "", ""
            if ours is None or (options.over == "in-process" and figure.endswith("MiB")):
                continue
            if theirs is not None:
                target = core.TARGETS.get(figure, AIM) if has_targets else min(core.TARGETS.get(figure, AIM), AIM)
                ratios[figure], ratio, goal = theirs / ours, f"{theirs / ours:.2f}", f"{target:g}x"
                missed += [figure] * (theirs / ours < target)
            elif figure in health.LIMITS:
                goal = f"<= {health.LIMITS[figure]:g}"
                missed += [figure] * (ours > health.LIMITS[figure])
            shown = "" if theirs is None else f"{theirs:.2f}"
            print(f"| {figure:52} | {shown:>9} | {ours:9.2f} | {ratio:>6} | {goal:>7} |", flush=True)
    if options.chart:
        options.chart.write_text(
            chart.render({name: ratios[name] for name in core.TARGETS if name in ratios}, core.TARGETS)
        )
    return missed


async def main(options: argparse.Namespace) -> bool:
    groups = {name: [workload.__name__ for workload in group] for name, group in GROUPS.items()}
    names = [each for name in options.workloads for each in groups.get(name, [name])]
    print(f"seed {options.seed}, scale {options.scale:g}, {options.over}, {options.wire_api}, {options.rounds} rounds")
    missed = await (growth if options.growth else compare)(names, options)
    print(f"\n{len(missed)} missed: {'; '.join(missed)}" if missed else "\nEvery target was met.")
    return bool(missed)


parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("workloads", nargs="*", default=["core"], help=f"any of: {' '.join([*GROUPS, *WORKLOADS])}")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the inputs")
parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
parser.add_argument("--over", choices=["stdio", "websocket", "in-process"], default="stdio")
parser.add_argument("--wire-api", choices=["responses", "chat", "anthropic"], default="responses")
parser.add_argument("--used-home", action="store_true", help="let Codex set up each home first")
parser.add_argument("--alone", action="store_true", help="leave Codex out")
parser.add_argument("--growth", action="store_true", help="compare with ten times the scale, instead of Codex")
parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the core ratios")
arguments = parser.parse_args()
gc.disable()
if arguments.over != "in-process":
    # glibc maps a large block afresh each time, and this client's page faults would outweigh the server's work.
    for setting, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
        _LIBC.mallopt(setting, value)
sys.exit(uvloop.run(main(arguments)))
