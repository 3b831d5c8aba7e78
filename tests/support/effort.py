"""How long the random tests run, and from which seed: `--scale` and `--seed`."""

import random

import pytest
from hypothesis import HealthCheck, settings

SCALE, SEED = 1, 0


def pytest_addoption(parser):
    parser.addoption("--scale", type=int, default=1, help="run the random tests this many times as long")
    parser.addoption("--seed", type=int, default=0, help="run the random tests on other examples")


def pytest_configure(config):
    global SCALE, SEED
    SCALE, SEED = config.getoption("--scale"), config.getoption("--seed")
    if SEED:
        config.option.hypothesis_seed = str(SEED)
    settings.register_profile(
        "seeded",
        derandomize=not SEED,
        deadline=None,
        database=None,
        max_examples=100 * SCALE,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if getattr(getattr(item, "obj", None), "is_hypothesis_test", False):
            item.add_marker(pytest.mark.random)
        if item.get_closest_marker("random"):
            item.add_marker(pytest.mark.timeout(rounds(600)))


def pytest_terminal_summary(terminalreporter):
    if SCALE > 1:
        for report in terminalreporter.getreports("passed"):
            for figures in (value for name, value in report.user_properties if name == "figures"):
                terminalreporter.line(figures)


def rounds(short):
    return short * SCALE


def seeds(short):
    return range(SEED * rounds(short), (SEED + 1) * rounds(short))


def seeded(name):
    return random.Random(f"{SEED} {name}")
