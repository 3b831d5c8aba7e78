"""A TPM in software, and what a device key signs."""

import contextlib
import shutil
import subprocess
import time

from support.commands import until

OWNER = {"accountUserId": "user", "clientId": "client"}
DEGRADED = OWNER | {"protectionPolicy": "allow_os_protected_nonextractable"}
BYTES = "A" * 43


@contextlib.asynccontextmanager
async def emulating(rig):
    """Gives the environment that leads to the emulator."""
    socket = rig.root / "tpm"
    options = f"--tpmstate dir={rig.root} --server type=unixio,path={socket} --ctrl type=unixio,path={socket}.ctrl"
    command = f"swtpm socket --tpm2 {options} --flags not-need-init,startup-clear"
    with subprocess.Popen(command.split(), stderr=subprocess.DEVNULL) as process:
        try:
            await until(socket.exists)
            yield {"TPM2TOOLS_TCTI": f"swtpm:path={socket}"}
        finally:
            process.kill()


def as_broker(rig, emulator):
    """The emulator in the place of the system's broker: the real tools run, with one more `-T`, which wins."""
    (folder := rig.root / "tools").mkdir()
    for tool in ("tpm2_createprimary", "tpm2_sign", "tpm2_flushcontext"):
        (folder / tool).write_text(f'#!/bin/sh\nexec {shutil.which(tool)} "$@" -T {emulator["TPM2TOOLS_TCTI"]}\n')
        (folder / tool).chmod(0o755)
    return {"TPM2TOOLS_TCTI": "tabrmd", "PATH": f"{folder}:{rig.env['PATH']}"}


def connection():
    return OWNER | {
        "type": "remoteControlClientConnection",
        "nonce": BYTES,
        "audience": "remote_control_client_websocket",
        "sessionId": "session",
        "targetOrigin": "https://chatgpt.com",
        "targetPath": "/wham/remote/control/client",
        "tokenExpiresAt": int(time.time()) + 600,
        "tokenSha256Base64url": BYTES,
        "scopes": ["remote_control_controller_websocket"],
    }


def enrollment():
    return OWNER | {
        "type": "remoteControlClientEnrollment",
        "nonce": BYTES,
        "audience": "remote_control_client_enrollment",
        "challengeId": "challenge",
        "targetOrigin": "http://localhost:8080",
        "targetPath": "/api/codex/remote/control/client/enroll",
        "deviceIdentitySha256Base64url": BYTES,
        "challengeExpiresAt": int(time.time()) + 600,
    }
