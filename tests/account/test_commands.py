import sys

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


@pytest.mark.differs("Codex's command takes no other sign-in service from the environment")
async def test_login_in_the_browser(rig):
    (browser := rig.root / "browser").write_text(f"""#!{sys.executable}
import sys, urllib.parse, urllib.request
query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(sys.argv[1]).query))
urllib.request.urlopen(query["redirect_uri"] + "?code=code&state=" + query["state"])
""")
    browser.chmod(0o755)
    finished = await run(rig, *rig.command, "login", env=FakeChatgpt(rig).env | {"BROWSER": str(browser)})
    assert (finished.code, f"Logged in using ChatGPT as {EMAIL}" in finished.stderr) == (0, True)
