import base64
import json
import os

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from appserver.account.tpm import Tpm
from appserver.protocol.errors import RpcError
from support.tpm import BYTES, DEGRADED, OWNER, as_broker, connection, emulating, enrollment

pytestmark = pytest.mark.differs("Codex removed device keys after 0.129")


@pytest.fixture
async def emulator(rig):
    async with emulating(rig) as environment:
        yield environment


@pytest.fixture
def tpm(rig, emulator):
    return as_broker(rig, emulator)


async def test_a_key_outlives_the_server_and_its_signatures_verify(rig, tpm):
    server = await rig.start(env=tpm)
    key, other = await server("device/key/create", DEGRADED), await server("device/key/create", DEGRADED)
    assert key["protectionClass"] == "os_protected_nonextractable"
    assert key["publicKeySpkiDerBase64"] != other["publicKeySpkiDerBase64"]
    server = await rig.start(env=tpm)
    assert await server("device/key/public", {"keyId": key["keyId"]}) == key
    public = serialization.load_der_public_key(base64.b64decode(key["publicKeySpkiDerBase64"]))
    assert public.curve.name == "secp256r1"
    for payload in (connection(), enrollment()):
        signed = await server("device/key/sign", {"keyId": key["keyId"], "payload": payload})
        message = base64.b64decode(signed["signedPayloadBase64"])
        wrapped = {"domain": "codex-device-key-sign-payload/v1", "payload": payload}
        assert message.decode() == json.dumps(wrapped, sort_keys=True, separators=(",", ":"))
        public.verify(base64.b64decode(signed["signatureDerBase64"]), message, ec.ECDSA(hashes.SHA256()))


async def test_a_key_signs_only_what_it_is_for(rig, tpm):
    server = await rig.start(env=tpm)
    key_id = (await server("device/key/create", DEGRADED))["keyId"]
    for change, problem in (
        ({"clientId": "another"}, "does not match device key binding"),
        ({"nonce": "short"}, "nonce must be"),
        ({"targetOrigin": "https://chatgpt.com.example.com"}, "targetOrigin must be"),
        ({"targetPath": enrollment()["targetPath"]}, "targetPath must match"),
        ({"scopes": []}, "scopes must contain"),
        ({"tokenSha256Base64url": "AAAA"}, "must be a SHA-256 digest"),
        ({"tokenExpiresAt": 1}, "is expired"),
        ({"tokenExpiresAt": 1 << 40}, "too far in the future"),
    ):
        with pytest.raises(RpcError, match=problem):
            await server("device/key/sign", {"keyId": key_id, "payload": connection() | change})
    for key_id, problem in (("../../auth", "keyId must be"), (f"dk_tpm_{BYTES}", "device key not found")):
        with pytest.raises(RpcError, match=problem):
            await server("device/key/public", {"keyId": key_id})


async def test_protection_that_cannot_be_had_is_refused(rig, tpm):
    for env, params in ((tpm, OWNER), ({"TPM2TOOLS_TCTI": f"device:{rig.root}/absent"}, DEGRADED)):
        with pytest.raises(RpcError, match="hardware-backed device keys are not available"):
            await (await rig.start(env=env))("device/key/create", params)


async def test_an_emulator_of_our_own_makes_no_key_but_still_signs(rig, tpm, emulator):
    key_id = (await (await rig.start(env=tpm))("device/key/create", DEGRADED))["keyId"]
    server = await rig.start(env=emulator)
    with pytest.raises(RpcError, match="an emulator counts only"):
        await server("device/key/create", DEGRADED)
    assert (await server("device/key/sign", {"keyId": key_id, "payload": connection()}))["signatureDerBase64"]


def test_only_a_tpm_whose_state_is_out_of_reach_is_protected(tmp_path, monkeypatch):
    def protection(tcti, user):
        monkeypatch.setenv("TPM2TOOLS_TCTI", tcti)
        monkeypatch.setattr(os, "geteuid", lambda: user)
        return Tpm(None).protection()

    (file := tmp_path / "tpm0").touch()
    owner = file.stat().st_uid
    assert protection(f"swtpm:path={file}", owner + 1) == "os_protected_nonextractable"
    assert [protection(f"swtpm:path={file}", user) for user in (owner, 0)] == [None, None]
    for tcti in (f"device:{file}", "swtpm", "mssim:port=2321", "libtpms:state", "cmd:x", "tabrmd:bus_type=session"):
        assert protection(tcti, owner + 1) is None
