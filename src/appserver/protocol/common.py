"""Types that every domain uses."""

from typing import Annotated, Literal

from typing_extensions import TypeAliasType

from appserver.protocol.fields import Absolute, NonEmpty

AbsolutePathBuf = TypeAliasType("AbsolutePathBuf", Annotated[str, Absolute])


AuthMode = TypeAliasType(
    "AuthMode",
    Literal[
        "apikey",
        "chatgpt",
        "chatgptAuthTokens",
        "headers",
        "agentIdentity",
        "personalAccessToken",
        "bedrockApiKey",
        "bedrockAccessKeys",
    ],
)


ImageDetail = TypeAliasType("ImageDetail", Literal["auto", "low", "high", "original"])


LegacyAppPathString = TypeAliasType("LegacyAppPathString", str)


MessagePhase = TypeAliasType("MessagePhase", Literal["commentary", "partial_answer", "final_answer"])


Personality = TypeAliasType("Personality", Literal["none", "friendly", "pragmatic"])


PlanType = TypeAliasType(
    "PlanType",
    Literal[
        "free",
        "go",
        "plus",
        "pro",
        "prolite",
        "promax",
        "team",
        "self_serve_business_prolite",
        "self_serve_business_usage_based",
        "business",
        "ent26",
        "enterprise_cbp_automation",
        "enterprise_cbp_usage_based",
        "enterprise",
        "edu",
        "edu_plus",
        "edu_pro",
        "sci",
        "sci_plus",
        "unknown",
    ],
)


ReasoningEffort = TypeAliasType("ReasoningEffort", NonEmpty)


ReasoningSummary = TypeAliasType("ReasoningSummary", Literal["auto", "concise", "detailed", "none"])


RequestId = TypeAliasType("RequestId", str | int)


SortDirection = TypeAliasType("SortDirection", Literal["asc", "desc"])


ThreadId = TypeAliasType("ThreadId", str)


Verbosity = TypeAliasType("Verbosity", Literal["low", "medium", "high"])
