import json

import pytest

from appserver.testing.model import HttpReply
from support.programs import run

pytestmark = pytest.mark.differs("the checks are ours")


async def doctor(rig, **env):
    finished = await run(rig, *rig.command, "doctor", "--json", env=env)
    findings = {each["check"]: each for each in json.loads(finished.stdout)}
    assert finished.code == any(each["status"] == "failed" for each in findings.values())
    return findings


async def test_a_working_setup_passes(rig):
    rig.model.routes["GET /v1/models"] = HttpReply.of_json({"data": []})
    finished = await run(rig, *rig.command, "doctor")
    checks = ["home", "config", "credentials", "provider", "sandbox"]
    assert (finished.code, [line.split()[:2] for line in finished.stdout.splitlines()]) == (
        0,
        [["ok", c] for c in checks],
    )


async def test_each_fault_is_named_with_its_remedy(rig):
    rig.configure("sandbox_mode = 1")
    assert "config.toml:5:" in (await doctor(rig))["config"]["detail"]

    (rig.home / "config.toml").unlink()
    (rig.home / "auth.json").write_text("{")
    credentials = (await doctor(rig))["credentials"]
    assert "auth.json" in credentials["detail"]
    assert "appserver login" in credentials["remedy"]

    rig.configure("", 'env_key = "PROVIDER_KEY"')
    assert "PROVIDER_KEY" in (await doctor(rig))["credentials"]["detail"]
    rig.model.routes["GET /v1/models"] = HttpReply.of_json({}, 401)
    findings = await doctor(rig, PROVIDER_KEY="wrong-secret")
    assert "refused the credentials" in findings["provider"]["detail"]
    assert "wrong-secret" not in str(findings)
