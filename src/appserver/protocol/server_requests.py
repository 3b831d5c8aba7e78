"""Every request that the server sends, with the answer that it expects."""

from typing import Any

from appserver.protocol.account import ChatgptAuthTokensRefreshParams, ChatgptAuthTokensRefreshResponse
from appserver.protocol.approvals import (
    ApplyPatchApprovalParams,
    ApplyPatchApprovalResponse,
    AttestationGenerateParams,
    AttestationGenerateResponse,
    CommandExecutionRequestApprovalParams,
    CommandExecutionRequestApprovalResponse,
    DynamicToolCallParams,
    DynamicToolCallResponse,
    ExecCommandApprovalParams,
    ExecCommandApprovalResponse,
    FileChangeRequestApprovalParams,
    FileChangeRequestApprovalResponse,
    PermissionsRequestApprovalParams,
    PermissionsRequestApprovalResponse,
    ToolRequestUserInputParams,
    ToolRequestUserInputResponse,
)
from appserver.protocol.elicitation import McpServerElicitationRequestParams, McpServerElicitationRequestResponse

SERVER_REQUESTS: dict[str, tuple[Any, Any]] = {
    "item/commandExecution/requestApproval": (
        CommandExecutionRequestApprovalParams,
        CommandExecutionRequestApprovalResponse,
    ),
    "item/fileChange/requestApproval": (FileChangeRequestApprovalParams, FileChangeRequestApprovalResponse),
    "item/tool/requestUserInput": (ToolRequestUserInputParams, ToolRequestUserInputResponse),
    "mcpServer/elicitation/request": (McpServerElicitationRequestParams, McpServerElicitationRequestResponse),
    "item/permissions/requestApproval": (PermissionsRequestApprovalParams, PermissionsRequestApprovalResponse),
    "item/tool/call": (DynamicToolCallParams, DynamicToolCallResponse),
    "account/chatgptAuthTokens/refresh": (ChatgptAuthTokensRefreshParams, ChatgptAuthTokensRefreshResponse),
    "attestation/generate": (AttestationGenerateParams, AttestationGenerateResponse),
    "applyPatchApproval": (ApplyPatchApprovalParams, ApplyPatchApprovalResponse),
    "execCommandApproval": (ExecCommandApprovalParams, ExecCommandApprovalResponse),
}
