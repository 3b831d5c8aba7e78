import pytest

from support.chatgpt import EMAIL, FakeChatgpt
from support.programs import run


async def test_login_with_a_key_then_status_then_logout(rig):
    assert (await run(rig, *rig.command, "login", "--with-api-key", stdin=b"\n")).code == 1
    assert (await run(rig, *rig.command, "login", "--with-api-key", stdin=b"sk-a-long-secret\r\n")).code == 0
    assert '"sk-a-long-secret"' in (rig.home / "auth.json").read_text()
    status = await run(rig, *rig.command, "login", "status")
    assert (status.code, "API key" in status.stderr) == (0, True)
    assert "sk-a-long-secret" not in status.stderr + status.stdout
    await run(rig, *rig.command, "logout")
    assert (await run(rig, *rig.command, "login", "status")).code == 1


@pytest.mark.differs("Codex's command takes no other sign-in service from the environment")
async def test_login_with_a_device_code(rig):
    chatgpt = FakeChatgpt(rig)
    chatgpt.offer_device_code()
    finished = await run(rig, *rig.command, "login", "--device-auth", env=chatgpt.env)
    assert finished.code == 0
    assert "ABCD-1234" in finished.stderr
    assert f"Logged in using ChatGPT as {EMAIL}" in finished.stderr
