"""Warnings, diagnostics and feedback."""

from typing import Required

from typing_extensions import TypedDict

from appserver.protocol.common import LegacyAppPathString
from appserver.protocol.fields import U32, U64, Nullable
from appserver.protocol.unavailable import GatewayOAuthStatus, GatewayOAuthTarget


class DeprecationNoticeNotification(TypedDict):
    summary: str
    details: Nullable[str]


class FeedbackSaveParams(TypedDict, total=False):
    savePath: Required[LegacyAppPathString]
    classification: Required[str]
    reason: str | None
    threadId: str | None
    includeLogs: bool
    extraLogFiles: list[str] | None
    tags: dict[str, str] | None


class FeedbackSaveResponse(TypedDict):
    savedPath: LegacyAppPathString
    threadId: str
    promptHash: Nullable[str]


class FeedbackUploadParams(TypedDict, total=False):
    classification: Required[str]
    reason: str | None
    threadId: str | None
    includeLogs: bool
    extraLogFiles: list[str] | None
    tags: dict[str, str] | None


class FeedbackUploadResponse(TypedDict):
    threadId: str
    promptHash: Nullable[str]


class MockExperimentalMethodParams(TypedDict, total=False):
    value: str | None


class MockExperimentalMethodResponse(TypedDict):
    echoed: Nullable[str]


class ServerDiagnosticsGauge(TypedDict):
    name: str
    value: U64


class ServerDiagnosticsParams(TypedDict):
    pass


class ServerDiagnosticsProcess(TypedDict):
    id: U32
    residentMemoryBytes: Nullable[U64]
    physicalFootprintBytes: Nullable[U64]


class ServerDiagnosticsResponse(TypedDict):
    process: ServerDiagnosticsProcess
    gauges: list[ServerDiagnosticsGauge]


class StartupGatewayOAuthChangedNotification(TypedDict):
    target: GatewayOAuthTarget
    status: GatewayOAuthStatus
    authUrl: str


class WarningNotification(TypedDict):
    threadId: Nullable[str]
    message: str
