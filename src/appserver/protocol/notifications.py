"""Every notification that the server sends."""

from typing import Annotated, Any

from appserver.protocol.account import (
    AccountLoginCompletedNotification,
    AccountRateLimitsUpdatedNotification,
    AccountUpdatedNotification,
    AuthRecoveryNotification,
)
from appserver.protocol.agent_import import (
    ExternalAgentConfigImportCompletedNotification,
    ExternalAgentConfigImportProgressNotification,
)
from appserver.protocol.approvals import ServerRequestResolvedNotification
from appserver.protocol.apps import AppListUpdatedNotification
from appserver.protocol.auto_review import (
    GuardianWarningNotification,
    ItemGuardianApprovalReviewCompletedNotification,
    ItemGuardianApprovalReviewStartedNotification,
    StrictReviewRequiredNotification,
)
from appserver.protocol.config import ConfigWarningNotification
from appserver.protocol.diagnostics import DeprecationNoticeNotification, WarningNotification
from appserver.protocol.events import AgentSessionEventNotification
from appserver.protocol.fields import EXPERIMENTAL
from appserver.protocol.fs import FsChangedNotification
from appserver.protocol.history import (
    ThreadArchivedNotification,
    ThreadDeletedNotification,
    ThreadNameUpdatedNotification,
    ThreadRevertedNotification,
    ThreadSearchPartialNotification,
    ThreadUnarchivedNotification,
)
from appserver.protocol.hooks import HookCompletedNotification, HookStartedNotification
from appserver.protocol.mcp import McpServerOauthLoginCompletedNotification, McpServerStatusUpdatedNotification
from appserver.protocol.models import (
    ModelReroutedNotification,
    ModelSafetyBufferingUpdatedNotification,
    ModelVerificationNotification,
)
from appserver.protocol.organization import (
    ProjectChangedNotification,
    ThreadAttachmentUpdatedNotification,
    ThreadProjectUpdatedNotification,
    ThreadReadStateChangedNotification,
    ThreadSectionChangedNotification,
)
from appserver.protocol.processes import (
    CommandExecOutputDeltaNotification,
    ProcessExitedNotification,
    ProcessOutputDeltaNotification,
)
from appserver.protocol.realtime import (
    ThreadRealtimeClosedNotification,
    ThreadRealtimeErrorNotification,
    ThreadRealtimeItemAddedNotification,
    ThreadRealtimeItemCompletedNotification,
    ThreadRealtimeItemStartedNotification,
    ThreadRealtimeItemTranscriptDeltaNotification,
    ThreadRealtimeOutputAudioDeltaNotification,
    ThreadRealtimeSdpNotification,
    ThreadRealtimeStartedNotification,
    ThreadRealtimeTranscriptDeltaNotification,
    ThreadRealtimeTranscriptDoneNotification,
)
from appserver.protocol.search import (
    FuzzyFileSearchSessionCompletedNotification,
    FuzzyFileSearchSessionUpdatedNotification,
)
from appserver.protocol.skills import SkillsChangedNotification
from appserver.protocol.streaming import (
    AgentMessageDeltaNotification,
    CommandExecutionOutputDeltaNotification,
    ContextCompactedNotification,
    FileChangeOutputDeltaNotification,
    FileChangePatchUpdatedNotification,
    ItemCompletedNotification,
    ItemStartedNotification,
    McpToolCallProgressNotification,
    PlanDeltaNotification,
    RawResponseCompletedNotification,
    RawResponseItemCompletedNotification,
    ReasoningSummaryPartAddedNotification,
    ReasoningSummaryTextDeltaNotification,
    ReasoningTextDeltaNotification,
    TerminalInteractionNotification,
)
from appserver.protocol.thread_controls import (
    ThreadGoalClearedNotification,
    ThreadGoalUpdatedNotification,
    ThreadPredictionUpdatedNotification,
    ThreadQueueChangedNotification,
    ThreadSettingsUpdatedNotification,
)
from appserver.protocol.threads import (
    ThreadClosedNotification,
    ThreadStartedNotification,
    ThreadStatusChangedNotification,
)
from appserver.protocol.turns import (
    ErrorNotification,
    ThreadTokenUsageUpdatedNotification,
    TurnCompletedNotification,
    TurnDiffUpdatedNotification,
    TurnModerationMetadataNotification,
    TurnPlanUpdatedNotification,
    TurnStartedNotification,
)
from appserver.protocol.unavailable import (
    EnvironmentConnectionNotification,
    GatewayOAuthChangedNotification,
    McpServerEventStreamNotification,
    RemoteControlStatusChangedNotification,
    WindowsSandboxSetupCompletedNotification,
    WindowsWorldWritableWarningNotification,
)

NOTIFICATIONS: dict[str, Any] = {
    "error": ErrorNotification,
    "thread/started": ThreadStartedNotification,
    "thread/status/changed": ThreadStatusChangedNotification,
    "thread/readState/changed": Annotated[ThreadReadStateChangedNotification, EXPERIMENTAL],
    "thread/archived": ThreadArchivedNotification,
    "thread/deleted": ThreadDeletedNotification,
    "thread/unarchived": ThreadUnarchivedNotification,
    "thread/closed": ThreadClosedNotification,
    "thread/reverted": ThreadRevertedNotification,
    "skills/changed": SkillsChangedNotification,
    "thread/name/updated": ThreadNameUpdatedNotification,
    "thread/section/changed": ThreadSectionChangedNotification,
    "thread/attachment/updated": ThreadAttachmentUpdatedNotification,
    "thread/goal/updated": ThreadGoalUpdatedNotification,
    "thread/prediction/updated": Annotated[ThreadPredictionUpdatedNotification, EXPERIMENTAL],
    "thread/goal/cleared": ThreadGoalClearedNotification,
    "thread/queue/changed": Annotated[ThreadQueueChangedNotification, EXPERIMENTAL],
    "project/changed": Annotated[ProjectChangedNotification, EXPERIMENTAL],
    "thread/project/updated": Annotated[ThreadProjectUpdatedNotification, EXPERIMENTAL],
    "thread/environment/connected": Annotated[EnvironmentConnectionNotification, EXPERIMENTAL],
    "thread/environment/disconnected": Annotated[EnvironmentConnectionNotification, EXPERIMENTAL],
    "thread/settings/updated": Annotated[ThreadSettingsUpdatedNotification, EXPERIMENTAL],
    "thread/tokenUsage/updated": ThreadTokenUsageUpdatedNotification,
    "turn/started": TurnStartedNotification,
    "hook/started": HookStartedNotification,
    "turn/completed": TurnCompletedNotification,
    "hook/completed": HookCompletedNotification,
    "turn/diff/updated": TurnDiffUpdatedNotification,
    "turn/plan/updated": TurnPlanUpdatedNotification,
    "item/started": ItemStartedNotification,
    "item/autoApprovalReview/started": ItemGuardianApprovalReviewStartedNotification,
    "item/autoApprovalReview/completed": ItemGuardianApprovalReviewCompletedNotification,
    "autoApprovalReview/strictReviewRequired": StrictReviewRequiredNotification,
    "item/completed": ItemCompletedNotification,
    "item/agentMessage/delta": AgentMessageDeltaNotification,
    "item/plan/delta": PlanDeltaNotification,
    "command/exec/outputDelta": CommandExecOutputDeltaNotification,
    "process/outputDelta": Annotated[ProcessOutputDeltaNotification, EXPERIMENTAL],
    "thread/search/partial": Annotated[ThreadSearchPartialNotification, EXPERIMENTAL],
    "process/exited": Annotated[ProcessExitedNotification, EXPERIMENTAL],
    "item/commandExecution/outputDelta": CommandExecutionOutputDeltaNotification,
    "item/commandExecution/terminalInteraction": TerminalInteractionNotification,
    "item/fileChange/outputDelta": FileChangeOutputDeltaNotification,
    "item/fileChange/patchUpdated": FileChangePatchUpdatedNotification,
    "serverRequest/resolved": ServerRequestResolvedNotification,
    "item/mcpToolCall/progress": McpToolCallProgressNotification,
    "mcpServer/oauthLogin/completed": McpServerOauthLoginCompletedNotification,
    "mcpServer/startupStatus/updated": McpServerStatusUpdatedNotification,
    "mcpServer/event/stream/notification": Annotated[McpServerEventStreamNotification, EXPERIMENTAL],
    "account/updated": AccountUpdatedNotification,
    "account/gatewayOAuth/changed": GatewayOAuthChangedNotification,
    "account/rateLimits/updated": AccountRateLimitsUpdatedNotification,
    "app/list/updated": AppListUpdatedNotification,
    "remoteControl/status/changed": RemoteControlStatusChangedNotification,
    "externalAgentConfig/import/progress": ExternalAgentConfigImportProgressNotification,
    "externalAgentConfig/import/completed": ExternalAgentConfigImportCompletedNotification,
    "fs/changed": FsChangedNotification,
    "item/reasoning/summaryTextDelta": ReasoningSummaryTextDeltaNotification,
    "item/reasoning/summaryPartAdded": ReasoningSummaryPartAddedNotification,
    "item/reasoning/textDelta": ReasoningTextDeltaNotification,
    "thread/compacted": ContextCompactedNotification,
    "model/rerouted": ModelReroutedNotification,
    "model/verification": ModelVerificationNotification,
    "modelProvider/authRecoveryStarted": AuthRecoveryNotification,
    "modelProvider/authRecoveryCompleted": AuthRecoveryNotification,
    "turn/moderationMetadata": Annotated[TurnModerationMetadataNotification, EXPERIMENTAL],
    "model/safetyBuffering/updated": ModelSafetyBufferingUpdatedNotification,
    "warning": WarningNotification,
    "guardianWarning": GuardianWarningNotification,
    "deprecationNotice": DeprecationNoticeNotification,
    "configWarning": ConfigWarningNotification,
    "fuzzyFileSearch/sessionUpdated": FuzzyFileSearchSessionUpdatedNotification,
    "fuzzyFileSearch/sessionCompleted": FuzzyFileSearchSessionCompletedNotification,
    "thread/realtime/started": Annotated[ThreadRealtimeStartedNotification, EXPERIMENTAL],
    "thread/realtime/itemAdded": Annotated[ThreadRealtimeItemAddedNotification, EXPERIMENTAL],
    "thread/realtime/item/started": Annotated[ThreadRealtimeItemStartedNotification, EXPERIMENTAL],
    "thread/realtime/item/transcript/delta": Annotated[ThreadRealtimeItemTranscriptDeltaNotification, EXPERIMENTAL],
    "thread/realtime/item/completed": Annotated[ThreadRealtimeItemCompletedNotification, EXPERIMENTAL],
    "thread/realtime/transcript/delta": Annotated[ThreadRealtimeTranscriptDeltaNotification, EXPERIMENTAL],
    "thread/realtime/transcript/done": Annotated[ThreadRealtimeTranscriptDoneNotification, EXPERIMENTAL],
    "thread/realtime/outputAudio/delta": Annotated[ThreadRealtimeOutputAudioDeltaNotification, EXPERIMENTAL],
    "thread/realtime/sdp": Annotated[ThreadRealtimeSdpNotification, EXPERIMENTAL],
    "thread/realtime/error": Annotated[ThreadRealtimeErrorNotification, EXPERIMENTAL],
    "thread/realtime/closed": Annotated[ThreadRealtimeClosedNotification, EXPERIMENTAL],
    "windows/worldWritableWarning": WindowsWorldWritableWarningNotification,
    "windowsSandbox/setupCompleted": WindowsSandboxSetupCompletedNotification,
    "account/login/completed": AccountLoginCompletedNotification,
    "rawResponseItem/completed": RawResponseItemCompletedNotification,
    "rawResponse/completed": RawResponseCompletedNotification,
    "agentSession/event": AgentSessionEventNotification,
}
