import json
import time

import pytest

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
