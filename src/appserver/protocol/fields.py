"""Annotations that say how a field behaves on the wire."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import ConfigDict, Field, with_config
from pydantic.json_schema import SkipJsonSchema

T = TypeVar("T")

# Always sent, as null when unset. A reader takes its absence for null.
Nullable = Annotated[T | None, Field(default=None)]

U16 = Annotated[int, Field(ge=0, lt=1 << 16)]
U32 = Annotated[int, Field(ge=0, lt=1 << 32)]
U64 = Annotated[int, Field(ge=0)]
I32 = Annotated[int, Field(ge=-(1 << 31), lt=1 << 31)]
# A whole number stays whole on its way through.
Number = float | SkipJsonSchema[int]
NonEmpty = Annotated[str, Field(min_length=1)]
Absolute = Field(pattern="^/")

closed = with_config(ConfigDict(extra="forbid"))
open_ended = with_config(ConfigDict(extra="allow"))


@dataclass(frozen=True)
class Gated:
    """Needs the `experimentalApi` capability. `reason` names it in the refusal; the default is `<method>.<field>`."""

    reason: str | None = None


# Gated, and left out of the stable schemas too.
EXPERIMENTAL = Gated()


@dataclass(frozen=True)
class TypeScript:
    """How Codex's TypeScript departs from its JSON Schema here. Ours follows it, so that the two are assignable."""

    hint: Literal["bigint", "camel case", "not null", "required", "unknown"]


Opaque = Annotated[Any, TypeScript("unknown")]
BigInt = Annotated[int, TypeScript("bigint")]
BigU64 = Annotated[U64, TypeScript("bigint")]
# In camel case on the wire and in TypeScript, though Codex's JSON Schema has it in snake case.
Misnamed = Annotated[T, TypeScript("camel case")]

# Left out when unset. A reader takes null too.
Omitted = Annotated[T | None, TypeScript("not null")]
# Left out when unset, though Codex's TypeScript has it always there.
Elided = Annotated[T | None, TypeScript("required")]


def send_last(base: Any, union: Any, *, but_first: int = 0) -> None:
    """A TypedDict lists what it inherits first. Codex sends the fields of `base` last, in each member of `union`."""
    for member in get_args(union.__value__):
        if hasattr(member, "__value__"):
            send_last(base, member, but_first=but_first)
        else:
            for name in list(base.__annotations__)[but_first:]:
                member.__annotations__[name] = member.__annotations__.pop(name)
