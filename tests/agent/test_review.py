import asyncio
import json
import subprocess

import pytest

from appserver.agent.review.findings import render
from appserver.protocol.errors import RpcError
from appserver.testing import call, respond, stall, text
from support.turns import ended, held_turn, prompt, said

PLACE = {"absolute_file_path": "/a/b.py", "line_range": {"start": 1, "end": 2}}
FINDING = {"title": "[P1] Bad", "body": "why\nmore", "confidence_score": 1, "priority": 1, "code_location": PLACE}
VERDICT = {"overall_correctness": "patch is incorrect", "overall_explanation": "No.", "overall_confidence_score": 1}
ANSWER = json.dumps({"findings": [FINDING], **VERDICT})
RENDERED = "No.\n\nReview comment:\n\n- [P1] Bad — /a/b.py:1-2\n  why\n  more"
UNCOMMITTED = {"type": "uncommittedChanges"}


def completed(server, kind):
    return [event["item"] for event in server.events("item/completed") if event["item"]["type"] == kind]


@pytest.mark.parametrize(
    ("target", "label", "named"),
    [
        (UNCOMMITTED, "current changes", "untracked"),
        ({"type": "commit", "sha": "1234567890", "title": "Fix"}, "commit 1234567: Fix", "1234567890"),
        ({"type": "custom", "instructions": " the locks "}, "the locks", "the locks"),
    ],
)
async def test_a_review_is_apart_from_the_thread_but_for_its_result(server, model, target, label, named):
    thread = await server.thread()
    await server.turn(thread, "earlier talk")
    model.will(respond(call("scratch_work", {})), respond(text(ANSWER)))
    assert (await server("review/start", {"threadId": thread, "target": target}))["reviewThreadId"] == thread
    await ended(server, thread, 2)
    assert completed(server, "enteredReviewMode")[0]["review"] == label
    assert (
        completed(server, "exitedReviewMode")[0]["review"] == completed(server, "agentMessage")[-1]["text"] == RENDERED
    )
    assert named in prompt(model.requests[-1])
    assert "earlier talk" not in prompt(model.requests[-1])
    await server.turn(thread)
    assert "[P1] Bad" in prompt(model.requests[-1])
    assert "scratch_work" not in prompt(model.requests[-1])


async def test_a_branch_is_reviewed_from_its_merge_base_by_the_review_model(rig, model):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=rig.cwd, text=True).strip()

    git("init", "-qb", "main")
    git("commit", "--allow-empty", "-qm", "base")
    git("switch", "-qc", "feature")
    git("commit", "--allow-empty", "-qm", "change")
    # The branch `stale` is behind its upstream, whose commit is not under review.
    git("branch", "stale", "main")
    git("commit", "--allow-empty", "-qm", "more")
    git("branch", "-f", "main", "HEAD~")
    git("branch", "-qu", "main", "stale")
    rig.configure('review_model = "critic"')
    server = await rig.start()
    thread = await server.thread()
    await server("review/start", {"threadId": thread, "target": {"type": "baseBranch", "branch": "stale"}})
    await ended(server, thread)
    assert git("rev-parse", "main") in prompt(model.requests[0])
    assert model.requests[0]["model"] == "critic"


async def test_a_review_cannot_be_steered_and_exits_when_interrupted(server, model):
    asked = asyncio.Event()
    model.will(lambda _: asked.set() or stall())
    thread = await server.thread()
    turn = (await server("review/start", {"threadId": thread, "target": UNCOMMITTED}))["turn"]["id"]
    await asked.wait()
    with pytest.raises(RpcError, match="cannot steer a review turn") as refusal:
        await server("turn/steer", {"threadId": thread, "expectedTurnId": turn, "input": said("x")})
    assert refusal.value.data["codexErrorInfo"] == {"activeTurnNotSteerable": {"turnKind": "review"}}
    await server("turn/interrupt", {"threadId": thread, "turnId": (await server.event("turn/started"))["turn"]["id"]})
    assert (await ended(server, thread))[0]["status"] == "interrupted"
    assert len(completed(server, "exitedReviewMode")) == 1


@pytest.mark.differs("detached reviews work as in 0.129")
async def test_a_detached_review_leaves_the_running_turn_alone(server, model):
    thread = await server.thread()
    _, release = await held_turn(server, model, thread)
    model.will(respond(text(ANSWER)))
    started = await server("review/start", {"threadId": thread, "target": UNCOMMITTED, "delivery": "detached"})
    assert server.events("thread/started")[-1]["thread"]["id"] == started["reviewThreadId"] != thread
    assert (await ended(server, started["reviewThreadId"]))[0]["items"][0]["text"] == RENDERED
    release.set()
    assert (await ended(server, thread))[0]["status"] == "completed"


@pytest.mark.differs("a branch that git does not know is refused at once")
@pytest.mark.parametrize(("branch", "error"), [(" ", "branch must not be empty"), ("--all", "finds no commit")])
async def test_a_bad_branch_is_refused(server, branch, error):
    target = {"type": "baseBranch", "branch": branch}
    with pytest.raises(RpcError, match=error):
        await server("review/start", {"threadId": await server.thread(), "target": target})


def test_an_answer_is_read_through_a_fence_or_else_shown_whole():
    assert render(f"```json\n{ANSWER}\n```") == RENDERED
    assert render('Looks {fine}. {"findings": [1]}') == 'Looks {fine}. {"findings": [1]}'
