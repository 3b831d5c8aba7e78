"""The reference Codex, and the check of our messages against the schema that it generates."""

import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import codex_cli_bin
import jsonschema_rs
import orjson
from pydantic.alias_generators import to_camel

from appserver.rpc import catalog
from appserver.runtime.files import locked
from appserver.version import CODEX_VERSION

CODEX = str(codex_cli_bin.bundled_codex_path())
# With plugins on, Codex tries to sync a public catalogue as it starts.
REFERENCE = (CODEX, "--disable", "plugins")
CACHE = Path(__file__).parents[2] / ".cache"


@cache
def generated(command, *flags):
    """The folder that one of Codex's `generate-*` commands writes."""
    out = CACHE / "-".join(["codex", CODEX_VERSION, command, *flags])
    with locked(str(CACHE / "lock")):
        if not out.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as home:
                arguments = [CODEX, "app-server", command, *flags, "--out", f"{home}/out"]
                subprocess.run(arguments, check=True, capture_output=True, env={**os.environ, "CODEX_HOME": home})
                shutil.move(f"{home}/out", out)
    return out


@cache
def _schemas():
    return {path.stem: path for path in generated("generate-json-schema", "--experimental").rglob("*.json")}


@cache
def _validator(name):
    text = _schemas()[name].read_text()
    if re.search("Timeline|Realtime", name):
        # Codex's schema has some fields of these in snake case, though it sends them in camel case.
        text = re.sub(
            r'"((?:turn|item|handoff|input_item)_id|source_event_ids)"', lambda m: f'"{to_camel(m[1])}"', text
        )
    return jsonschema_rs.Draft7Validator(orjson.loads(text))


@cache
def _params_types():
    variants = [
        variant["properties"]
        for union in ("ServerNotification", "ServerRequest")
        for variant in orjson.loads(_schemas()[union].read_bytes())["oneOf"]
    ]
    known = {each["method"]["enum"][0]: each["params"]["$ref"].rpartition("/")[2] for each in variants}
    return known | {"rawResponseItem/completed": "RawResponseItemCompletedNotification"}


@cache
def _response_type(method):
    return (catalog.entry(method) or {}).get("response") if method else None


def check_messages(server):
    """Methods and notifications that Codex lacks have no schema there, and their own tests check them."""
    for message in server.log:
        if "method" in message:
            name, value = _params_types().get(message["method"]), message["params"]
        elif "result" in message:
            name, value = _response_type(server.methods.get(message["id"])), message["result"]
        else:
            continue
        if name in _schemas() and not _validator(name).is_valid(value):
            problem = next(_validator(name).iter_errors(value))
            raise AssertionError(f"not a valid {name}: {problem.message[:1000]} at {problem.instance_path}")
