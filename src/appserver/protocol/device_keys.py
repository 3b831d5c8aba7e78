"""Device keys."""

from typing import Literal, NotRequired

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.unavailable import RemoteControlClientConnectionAudience, RemoteControlClientEnrollmentAudience

DeviceKeyAlgorithm = TypeAliasType("DeviceKeyAlgorithm", Literal["ecdsa_p256_sha256"])


DeviceKeyProtectionPolicy = TypeAliasType(
    "DeviceKeyProtectionPolicy", Literal["hardware_only", "allow_os_protected_nonextractable"]
)


class DeviceKeyCreateParams(TypedDict):
    protectionPolicy: NotRequired[DeviceKeyProtectionPolicy | None]
    accountUserId: str
    clientId: str


DeviceKeyProtectionClass = TypeAliasType(
    "DeviceKeyProtectionClass", Literal["hardware_secure_enclave", "hardware_tpm", "os_protected_nonextractable"]
)


class DeviceKeyCreateResponse(TypedDict):
    keyId: str
    publicKeySpkiDerBase64: str
    algorithm: DeviceKeyAlgorithm
    protectionClass: DeviceKeyProtectionClass


class DeviceKeyPublicParams(TypedDict):
    keyId: str


class DeviceKeyPublicResponse(TypedDict):
    keyId: str
    publicKeySpkiDerBase64: str
    algorithm: DeviceKeyAlgorithm
    protectionClass: DeviceKeyProtectionClass


class RemoteControlClientConnectionDeviceKeySignPayload(TypedDict):
    type: Literal["remoteControlClientConnection"]
    nonce: str
    audience: RemoteControlClientConnectionAudience
    sessionId: str
    targetOrigin: str
    targetPath: str
    accountUserId: str
    clientId: str
    tokenExpiresAt: int
    tokenSha256Base64url: str
    scopes: list[str]


class RemoteControlClientEnrollmentDeviceKeySignPayload(TypedDict):
    type: Literal["remoteControlClientEnrollment"]
    nonce: str
    audience: RemoteControlClientEnrollmentAudience
    challengeId: str
    targetOrigin: str
    targetPath: str
    accountUserId: str
    clientId: str
    deviceIdentitySha256Base64url: str
    challengeExpiresAt: int


DeviceKeySignPayload = TypeAliasType(
    "DeviceKeySignPayload",
    RemoteControlClientConnectionDeviceKeySignPayload | RemoteControlClientEnrollmentDeviceKeySignPayload,
)


class DeviceKeySignParams(TypedDict):
    keyId: str
    payload: DeviceKeySignPayload


class DeviceKeySignResponse(TypedDict):
    signatureDerBase64: str
    signedPayloadBase64: str
    algorithm: DeviceKeyAlgorithm
