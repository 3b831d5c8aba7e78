"""Fuzzy file search."""

from typing import Literal

from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.fields import U32, Nullable

FuzzyFileSearchMatchType = TypeAliasType("FuzzyFileSearchMatchType", Literal["file", "directory"])


class FuzzyFileSearchParams(TypedDict):
    query: str
    roots: list[str]
    cancellationToken: Nullable[str]


class FuzzyFileSearchResult(TypedDict):
    root: str
    path: str
    match_type: FuzzyFileSearchMatchType
    file_name: str
    score: U32
    indices: Nullable[list[U32]]


class FuzzyFileSearchResponse(TypedDict):
    files: list[FuzzyFileSearchResult]


class FuzzyFileSearchSessionCompletedNotification(TypedDict):
    sessionId: str


class FuzzyFileSearchSessionStartParams(TypedDict):
    sessionId: str
    roots: list[str]


class FuzzyFileSearchSessionStartResponse(TypedDict):
    pass


class FuzzyFileSearchSessionStopParams(TypedDict):
    sessionId: str


class FuzzyFileSearchSessionStopResponse(TypedDict):
    pass


class FuzzyFileSearchSessionUpdateParams(TypedDict):
    sessionId: str
    query: str


class FuzzyFileSearchSessionUpdateResponse(TypedDict):
    pass


class FuzzyFileSearchSessionUpdatedNotification(TypedDict):
    sessionId: str
    query: str
    files: list[FuzzyFileSearchResult]
