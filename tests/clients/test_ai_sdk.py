"""Vercel's AI SDK, through ai-sdk-provider-codex-cli."""

import shutil
from pathlib import Path

import orjson

from appserver.testing import respond, stall, text
from support.clients import ESCALATED
from support.node import NODE
from support.programs import run


async def test_a_prompt_an_approval_an_interrupt_and_a_reload(rig, model, env, executable, node_modules):
    model.will(respond(text("Hello", " there")), ESCALATED, respond(text("Made it")))
    model.will(stall(text("Endless")[:2]), respond(text("Back again")))
    (rig.root / "node_modules").symlink_to(node_modules)
    program = shutil.copy(Path(__file__).with_name("ai_sdk.mjs"), rig.root)
    code, out, error = await run(rig, NODE, program, executable, env=env)
    assert code == 0, error
    seen = orjson.loads(out)
    assert "touch approved" in seen.pop("approvals")[0]
    assert (rig.cwd / "approved").exists()
    assert seen == {
        "chunks": ["Hello", " there"],
        "approved": "Made it",
        "interrupted": "interrupted",
        "resumed": "Back again",
    }
    assert "first words" in str(model.requests[-1]["input"])
