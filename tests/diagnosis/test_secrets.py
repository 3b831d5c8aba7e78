import json
import threading
import time
from itertools import pairwise

import pytest

from appserver.runtime import secrets
from appserver.runtime.secrets import without_secrets

SECRET = "hunter2-hunter2-hunter2"
PEM = f"-----BEGIN RSA PRIVATE KEY-----\r\nProc-Type: 4,ENCRYPTED\r\n{SECRET}\r\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "text",
    [
        *(f"{start}{SECRET}" for start in ("glpat-", "hf_", "x\nsk-", "STRIPE_KEY=", "passphrase: ", "--token ")),
        f'{{"Authorization": "Basic {SECRET}"}}',
        f'login --password "{SECRET}"',
        f'DB_PASS="my own; {SECRET}"',
        f"MYSQL_PWD={SECRET}",
        f"curl -H 'Cookie: a=b; session={SECRET}'",
        f"Authorization: token {SECRET}",
        f"git clone https://{SECRET}@example.com/a",
        f'"https://example.com/a?sig={SECRET}"',
        f'"{PEM}"',
        f'"{PEM[:-40]}"',
    ],
)
def test_a_secret_goes_and_json_stays_valid(text):
    once = json.dumps({"text": text, "after": "stays"})
    assert "hunter2" not in without_secrets(text) + without_secrets(once) + without_secrets(json.dumps(once))
    assert json.loads(without_secrets(once))["after"] == "stays"
    assert json.loads(json.loads(without_secrets(json.dumps(once))))["after"] == "stays"


def test_a_long_text_loses_every_secret_and_nothing_else():
    lines = f"password={SECRET}\n{PEM}\n" + "an ordinary line\n"
    assert without_secrets(lines * 3000) == without_secrets(lines) * 3000


def test_ordinary_text_stays():
    text = 'Basic arithmetic, a token of thanks, {"total_tokens": 12345, "token": null}, https://example.com/a@b'
    assert without_secrets(text) == text


@pytest.mark.parametrize("unit", ["eyJ-", "-", "://", "token", "\\", "-----BEGIN PRIVATE KEY-----"])
def test_repetitive_text_takes_linear_time(unit):
    began = time.process_time()
    without_secrets(unit * (200_000 // len(unit)))
    assert time.process_time() - began < 5


SPELLINGS = [SECRET, f"sk-{SECRET}", f'"password": "a {SECRET}"', f"https://{SECRET}@a", f"eyJ{SECRET}.{SECRET}.x", PEM]


@pytest.mark.parametrize("spelled", SPELLINGS)
def test_neither_a_window_nor_a_limit_cuts_a_secret_in_two(spelled):
    known = [SECRET] * (spelled == SECRET)
    hidden = without_secrets(f"{spelled}\0after", known)
    for inside in range(len(spelled) + 2):
        before = "\0" * (secrets._WINDOW - inside)
        assert without_secrets(f"{before}{spelled}\0after", known) == before + hidden
        cut = without_secrets(f"\0{spelled}\0after", known, limit=inside)
        assert hidden.startswith(cut.lstrip("\0").removesuffix(f"[{len(spelled) + 7 - inside} more characters]"))


@pytest.mark.parametrize("start", ["sk-", "token=", "eyJhbGciOi.", "-----BEGIN PRIVATE KEY-----"])
def test_a_secret_longer_than_a_window_goes_whole(start):
    text = f"before {start}{'Z' * 100_000}.;after"
    assert "Z" not in without_secrets(text) + without_secrets(text, limit=50_000)
    assert without_secrets(text).endswith(";after")


def test_a_text_that_begins_inside_a_private_key_loses_the_rest_of_it():
    assert without_secrets("MIIEvQ+/\nADANBg==\n-----END PRIVATE KEY-----\nok").startswith("[redacted]-----END")


def test_one_long_line_lets_other_threads_run():
    """Measured in the worker's own time, which other processes do not stretch."""
    done = threading.Event()
    worker = threading.Thread(target=lambda: (without_secrets("an ordinary word " * 200_000), done.set(), seen.wait()))
    seen, times = threading.Event(), [0]
    worker.start()
    while not done.wait(0.001):
        times.append(time.clock_gettime(time.pthread_getcpuclockid(worker.ident)))
    seen.set()
    assert max(later - earlier for earlier, later in pairwise(times)) < times[-1] / 4


def test_a_limit_bounds_the_work():
    text, began = "token=abcd " * 5_000_000, time.process_time()
    assert without_secrets(text, limit=8) == f"token=[redacted][{len(text) - 8} more characters]"
    assert time.process_time() - began < 1
