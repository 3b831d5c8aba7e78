"""Notes what passing tests made the server do. With `--whole`, what none did fails the run."""

import re
from pathlib import Path

import pytest

from appserver.export.declarations import declarations
from appserver.protocol.notifications import NOTIFICATIONS
from appserver.protocol.server_requests import SERVER_REQUESTS

DIFFERENCES = Path(__file__).parents[2] / "docs" / "differences.md"
# Codex lacks these, or cannot serve them without its maker's services.
NOT_ON_THE_REFERENCE = {
    "agentSession/subscribe",
    "agentSession/unsubscribe",
    "device/key/create",
    "device/key/public",
    "device/key/sign",
    "feedback/upload",
    "thread/prediction/request",
    "thread/rollback",
}
_seen = set()


def is_ours(server):
    results = (message["result"] for message in server.log if isinstance(message, dict) and "result" in message)
    return "appserver/" in next(results, {}).get("userAgent", "")


def exercised(server):
    """The methods that succeeded, and the messages that the server sent of its own."""
    messages = [message for message in server.log if isinstance(message, dict)]
    succeeded = {server.methods.get(message["id"]) for message in messages if "result" in message}
    return succeeded - {None} | {message["method"] for message in messages if "method" in message}


def gaps(seen):
    never_sent = DIFFERENCES.read_text().partition("## Messages that appserver never sends")[2].partition("\n## ")[0]
    excused = {name for row in re.findall(r"^\|(.*?)\|", never_sent, re.M) for name in re.findall("`(.*?)`", row)}
    methods = {each.method.name for each in declarations() if each.method.duty != "refuse"}
    messages = NOTIFICATIONS.keys() | SERVER_REQUESTS.keys()
    return [
        *(f"no test makes {name} succeed" for name in sorted(methods - seen)),
        *(
            f"{name} is neither sent in a test nor listed in {DIFFERENCES.name}"
            for name in sorted(messages - seen - excused)
        ),
        *(f"{DIFFERENCES.name} says that {name} is never sent, but it is" for name in sorted(excused & seen)),
    ]


def gaps_on_the_reference(seen):
    methods = {each.method.name for each in declarations() if each.method.duty != "refuse"}
    return [f"no answer to {name} came from the reference" for name in sorted(methods - seen - NOT_ON_THE_REFERENCE)]


def pytest_runtest_logreport(report):
    # Reports carry these from parallel workers too.
    if report.when == "teardown" and report.passed:
        _seen.update(name for key, names in report.user_properties if key == "exercised" for name in names)


def pytest_sessionfinish(session):
    config = session.config
    find = gaps_on_the_reference if config.getoption("--reference") else gaps
    if config.getoption("--whole") and not hasattr(config, "workerinput") and (found := find(_seen)):
        print("", *found, sep="\n")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
