"""The parsers of what models and hooks write take any text. Patches, rules and streams have their own tests."""

import contextlib
import json

from hypothesis import given
from hypothesis import strategies as st

from appserver.agent.review.findings import render
from appserver.config.tables import split_key
from appserver.extensions.hooks.outcome import HookFailure, Outcome
from appserver.workspace import script
from appserver.workspace.search.ignore import Rules


def soup(pieces):
    return st.lists(st.sampled_from([*pieces.split(), " ", " ", "\n"]) | st.text(max_size=2), max_size=25).map("".join)


def documents(keys, words=""):
    names = st.sampled_from(keys.split())
    leaves = st.sampled_from([None, True, False, 0, 1.5, "", "a", *words.split()])
    values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=4))
    return st.dictionaries(names, values, max_size=4).map(json.dumps)


@given(soup("cat ls rg grep find sed cd sudo env bash rm -c -n -f -rf -- ' \" \\ $( ) ` ; && | < << > a= # {"))
def test_any_script_can_be_judged_and_described(text):
    plain = script.plain_commands(text)
    assert plain is None or all(plain)
    assert {script.is_forced_removal(words) for words in script.possible_commands(text)} <= {True, False}
    assert all(action["type"] for action in script.actions(text, "/a"))


@given(soup("* ** / ? [ ] [! [^ - z-a \\ ! # [:alpha:] [:x:] && ~~ ||"), st.text(min_size=1, max_size=5))
def test_any_ignore_file_gives_a_verdict(text, name):
    assert Rules(text).verdict("a/", name, False) in (None, True, False)


@given(soup('a . " \' \\ \\"'))
def test_any_key_path_has_steps_or_is_refused(text):
    with contextlib.suppress(ValueError):
        assert split_key(text)


@given(documents("findings overall_explanation title body code_location absolute_file_path line_range start end"))
def test_any_review_is_shown_as_text(answer):
    assert isinstance(render(answer), str)


@given(
    st.sampled_from(["PreToolUse", "PostToolUse", "PermissionRequest", "UserPromptSubmit", "SessionStart", "Stop"]),
    documents(
        """hookSpecificOutput hookEventName decision reason continue stopReason systemMessage additionalContext
        permissionDecision permissionDecisionReason updatedInput behavior message""",
        "block allow deny ask approve PreToolUse PermissionRequest",
    ),
)
def test_any_answer_of_a_hook_is_read_or_fails_it(event, answer):
    outcome = Outcome(event, "id")
    with contextlib.suppress(HookFailure):
        outcome.read(0, answer, "")
    assert isinstance(outcome.reason, str) and all(isinstance(entry["text"], str) for entry in outcome.entries)
