"""The reviewer's JSON, as the text that clients show and parse. No I/O."""

from __future__ import annotations

from typing import Any

import orjson


def render(answer: str) -> str:
    """An answer that is not the JSON we asked for is shown as it is, so that no finding is lost."""
    try:
        review = orjson.loads(answer[answer.find("{") : answer.rfind("}") + 1])
        findings = [_finding(each) for each in review["findings"]]
        parts = [review.get("overall_explanation", "").strip()]
    except (ValueError, KeyError, TypeError, AttributeError):
        return answer.strip() or "The reviewer gave no answer."
    if findings:
        parts += ["Full review comments:" if len(findings) > 1 else "Review comment:", *findings]
    return "\n\n".join(filter(None, parts)) or "The reviewer found nothing to fix."


def _finding(finding: Any) -> str:
    path, lines = finding["code_location"]["absolute_file_path"], finding["code_location"]["line_range"]
    head = f"- {finding['title']} — {path}:{lines['start']}-{lines['end']}"
    return "\n  ".join([head, *finding["body"].splitlines()])
