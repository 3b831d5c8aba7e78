"""Keys that prove a request comes from this device."""

from __future__ import annotations

import asyncio
import base64
import os
import re
import secrets
import time
from typing import TYPE_CHECKING, Any

import orjson

from appserver.account.device_proofs import BYTES_32, binding, require, signed_bytes
from appserver.account.tpm import SEED_BYTES, Tpm
from appserver.protocol.errors import RpcError
from appserver.runtime.files import make_private_dirs, write_atomically

if TYPE_CHECKING:
    from appserver.protocol.device_keys import (
        DeviceKeyCreateParams,
        DeviceKeyPublicResponse,
        DeviceKeySignPayload,
        DeviceKeySignResponse,
    )

_VERSION = 1


class DeviceKeys:
    def __init__(self, home: str, tpm: Tpm) -> None:
        self._folder, self._tpm = os.path.join(home, "appserver", "device-keys"), tpm

    async def create(self, params: DeviceKeyCreateParams) -> DeviceKeyPublicResponse:
        owner, protection = binding(params), self._tpm.protection()
        in_hardware = protection == "hardware_tpm"
        if protection is None or not (
            in_hardware or params.get("protectionPolicy") == "allow_os_protected_nonextractable"
        ):
            raise RpcError(
                "hardware-backed device keys are not available on this platform: they need tpm2-tools and a TPM,"
                " and an emulator counts only on a socket of another user"
            )
        seed = secrets.token_bytes(SEED_BYTES)
        key: DeviceKeyPublicResponse = {
            "keyId": f"dk_{'tpm' if in_hardware else 'osn'}_{secrets.token_urlsafe(32)}",
            "publicKeySpkiDerBase64": _base64(await self._tpm.public_key(seed)),
            "algorithm": "ecdsa_p256_sha256",
            "protectionClass": protection,
        }
        make_private_dirs(self._folder)
        stored = orjson.dumps({"version": _VERSION, "key": key, "binding": owner, "seed": seed.hex()})
        await asyncio.to_thread(write_atomically, self._path(key["keyId"]), stored, private=True)
        return key

    def public(self, key_id: str) -> DeviceKeyPublicResponse:
        key: DeviceKeyPublicResponse = self._load(key_id)["key"]
        return key

    async def sign(self, key_id: str, payload: DeviceKeySignPayload) -> DeviceKeySignResponse:
        message, stored = signed_bytes(payload, time.time()), self._load(key_id)
        require(
            binding(payload) == stored["binding"], "payload accountUserId/clientId does not match device key binding"
        )
        public_key, signature = await self._tpm.sign(bytes.fromhex(stored["seed"]), message)
        if _base64(public_key) != stored["key"]["publicKeySpkiDerBase64"]:
            raise RpcError("device key not found: it belongs to another TPM, or this one was cleared")
        return {
            "signatureDerBase64": _base64(signature),
            "signedPayloadBase64": _base64(message),
            "algorithm": "ecdsa_p256_sha256",
        }

    def _path(self, key_id: str) -> str:
        well_formed = re.fullmatch(f"dk_(hse|tpm|osn)_{BYTES_32}", key_id)
        require(
            well_formed, "keyId must be dk_hse_, dk_tpm_, or dk_osn_ followed by unpadded base64url-encoded 32 bytes"
        )
        return os.path.join(self._folder, f"{key_id}.json")

    def _load(self, key_id: str) -> Any:
        try:
            with open(self._path(key_id), "rb") as file:
                stored = orjson.loads(file.read())
        except FileNotFoundError:
            raise RpcError("device key not found") from None
        except ValueError:
            stored = None
        if not isinstance(stored, dict) or stored.get("version") != _VERSION:
            raise RpcError(f"cannot read {self._path(key_id)}: it is damaged, or a newer appserver wrote it")
        return stored


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
