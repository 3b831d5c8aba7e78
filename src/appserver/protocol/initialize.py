"""The handshake."""

from typing import Annotated, Any, Required

from pydantic import Field
from typing_extensions import TypedDict

from appserver.protocol.common import AbsolutePathBuf
from appserver.protocol.fields import Nullable


class ClientInfo(TypedDict):
    name: str
    title: Nullable[str]
    version: str


class InitializeCapabilities(TypedDict, total=False):
    requiredHumanApproval: bool
    explicitGatewayOauth: bool
    experimentalApi: Required[Annotated[bool, Field(default=False)]]
    requestAttestation: Required[Annotated[bool, Field(default=False)]]
    mcpServerOpenaiFormElicitation: bool
    optOutNotificationMethods: list[str] | None
    extensions: dict[str, Any] | None


class InitializeParams(TypedDict):
    clientInfo: ClientInfo
    capabilities: Nullable[InitializeCapabilities]


class InitializeResponse(TypedDict):
    userAgent: str
    codexHome: AbsolutePathBuf
    platformFamily: str
    platformOs: str
