"""Declaring hooks, trusting them, and reading what they were given."""

import json
import shlex


def command(script, **options):
    return {"type": "command", "command": script, **options}


def answering(**answer):
    return command(f"echo {shlex.quote(json.dumps(answer))}")


def specific(event, **fields):
    return answering(hookSpecificOutput={"hookEventName": event, **fields})


def group(*hooks, matcher=None):
    return {"matcher": matcher, "hooks": hooks}


def recorder(rig):
    return command(f'printf "%s\\n" "$(cat)" >> {rig.root}/given')


def recorded(rig):
    path = rig.root / "given"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def declare(rig, **events):
    (rig.home / "hooks.json").write_text(json.dumps({"hooks": events}))


async def listed(server):
    return (await server("hooks/list", {}))["data"][0]


async def trust_all(server):
    state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in (await listed(server))["hooks"]}
    await server(
        "config/batchWrite", {"edits": [{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state}]}
    )


async def with_hooks(rig, **events):
    declare(rig, **events)
    await trust_all(server := await rig.start())
    return server


def runs(server, event):
    return [each["run"] for each in server.events("hook/completed") if each["run"]["eventName"] == event]
