"""What we know of a model, and OpenAI's models as Codex lists them."""

from __future__ import annotations

from typing import NamedTuple


class ModelInfo(NamedTuple):
    id: str
    name: str = ""
    description: str = ""
    context_window: int | None = None
    max_output_tokens: int | None = None
    efforts: tuple[str, ...] = ()
    default_effort: str | None = None
    images: bool = True
    fast: bool = False
    hidden: bool = False
    upgrade: str | None = None


_EFFORTS = ("low", "medium", "high", "xhigh", "max", "ultra")


def _openai(
    slug: str, thousands: int, effort: str, highest: str, upgrade: str | None = None, hidden: bool = False
) -> ModelInfo:
    return ModelInfo(
        slug,
        slug.title().replace("Gpt", "GPT"),
        f"OpenAI model with a context of {thousands},000 tokens.",
        context_window=thousands * 1000,
        efforts=_EFFORTS[: _EFFORTS.index(highest) + 1],
        default_effort=effort,
        fast=True,
        hidden=hidden,
        upgrade=upgrade,
    )


OPENAI_MODELS = {
    model.id: model
    for model in (
        _openai("gpt-6.2-sol", 500, "low", "ultra"),
        _openai("gpt-6.2-astra", 272, "low", "ultra"),
        _openai("gpt-6.1-terra", 500, "low", "ultra"),
        _openai("gpt-6.1-sol", 500, "low", "ultra"),
        _openai("gpt-6-astra", 272, "low", "ultra"),
        _openai("gpt-6-sol", 272, "medium", "ultra"),
        _openai("gpt-6-luna", 272, "medium", "max"),
        _openai("gpt-5.6-sol", 272, "low", "ultra", "gpt-6-sol"),
        _openai("gpt-5.6-terra", 272, "medium", "ultra", "gpt-6-sol"),
        _openai("gpt-5.6-luna", 272, "medium", "max", "gpt-6-luna"),
        _openai("gpt-5.5", 272, "medium", "xhigh", "gpt-6-sol"),
        _openai("codex-auto-review", 272, "medium", "max", hidden=True),
    )
}
DEFAULT_MODEL = next(iter(OPENAI_MODELS))
