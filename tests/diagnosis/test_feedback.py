import hashlib
import io
import json
import zipfile

import pytest

from appserver.protocol.errors import RpcError
from appserver.testing.model import HttpReply


def contents(source):
    with zipfile.ZipFile(source) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


async def test_a_report_is_saved_privately_and_overwrites_nothing(rig, server):
    thread = await server.thread(baseInstructions="Be\n  brief.")
    await server.turn(thread, "the prompt that went wrong")
    path = rig.root / "report.zip"
    params = {
        "savePath": str(path),
        "classification": "bug",
        "reason": "wrong",
        "threadId": thread,
        "includeLogs": True,
    }
    digest = hashlib.sha256(b"Be brief.").hexdigest()
    assert await server("feedback/save", params) == {"savedPath": str(path), "threadId": thread, "promptHash": digest}
    assert path.stat().st_mode & 0o777 == 0o600
    assert "the prompt that went wrong" in str(saved := contents(path))
    for change, problem in (
        ({}, "already exists"),
        ({"savePath": "report.zip"}, "absolute"),
        ({"savePath": f"{path}2", "threadId": "x"}, "invalid thread id"),
    ):
        with pytest.raises(RpcError, match=problem):
            await server("feedback/save", params | change)
    assert contents(path) == saved


@pytest.mark.differs("the archive is ours, and a missing file does not fail it")
async def test_a_report_holds_no_secret(rig):
    rig.configure("", 'env_key = "PROVIDER"\nhttp_headers = { x-team = "header-value" }')
    server = await rig.start(env={"PROVIDER": "plain-provider-value", "DEPLOY_TOKEN": 'with"a\\quote'})
    await server("account/login/start", {"type": "apiKey", "apiKey": "stored-value"})
    known = ["plain-provider-value", "header-value", "stored-value", 'with"a\\quote']
    guessed = ["ghp_" + "a" * 30, "postgres://me:hunter22@db/x", '"password": "hunter22"', "API_KEY=hunter22"]
    thread = await server.thread()
    await server.turn(thread, text := "\n".join([*known, *guessed, "an ordinary line"]))
    (rig.root / "client.log").write_text(text)
    files = [str(rig.root / "client.log"), str(rig.home / "auth.json"), str(rig.root / "absent")]
    params = {"classification": "bug", "reason": text, "threadId": thread, "includeLogs": True, "extraLogFiles": files}
    await server("feedback/save", params | {"savePath": str(rig.root / "report.zip")})

    saved = contents(rig.root / "report.zip")
    for leak in ("-value", "quote", "ghp_", "hunter22"):
        assert leak not in str(saved)
    assert saved["attachments/0001/client.log"].endswith("an ordinary line")
    assert all(json.loads(line) for line in saved["attachments/0000/rollout.jsonl"].splitlines())
    assert json.loads(saved["report.json"])["attachments"][-1]["error"] == "not a regular file"


@pytest.mark.differs("Codex uploads to OpenAI")
async def test_an_upload_goes_only_where_the_user_says(rig, server):
    await server.turn(thread := await server.thread(), "private")
    params = {"classification": "bug", "threadId": thread, "tags": {"client": "tests"}}
    with pytest.raises(RpcError, match=r"nothing was sent.*feedback.upload_url"):
        await server("feedback/upload", params)
    rig.configure("", f'[feedback]\nupload_url = "{rig.model.url}/reports"')
    with pytest.raises(RpcError, match="status 404"):
        await server("feedback/upload", params)
    rig.model.routes["POST /reports"] = HttpReply.of_json({})
    assert (await server("feedback/upload", params))["threadId"] == thread
    request = rig.model.received[-1]
    assert "authorization" not in request.headers
    ((name, report),) = contents(io.BytesIO(request.body)).items()
    assert (name, json.loads(report)["tags"]) == ("report.json", {"client": "tests"})


async def test_uploads_can_be_turned_off(rig):
    rig.configure("", "[feedback]\nenabled = false")
    with pytest.raises(RpcError, match="disabled by configuration"):
        await (await rig.start())("feedback/upload", {"classification": "bug"})
