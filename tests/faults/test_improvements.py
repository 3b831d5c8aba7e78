"""Each fault of Codex that appserver sets out not to have is in docs/differences.md, and has its tests."""

import re

import pytest

from support.confinement import ROOT

# By words of the row's input.
TESTS = {
    "not JSON; a batch": ["the_connection_outlives_bad_lines", "a_batch_gets_a_batch"],
    '"jsonrpc": "2.0"': ["the_version_is_stated_to_a_client_that_states_it"],
    "U+2028": ["line_separators_are_escaped"],
    "restart, resume it": ["a_thread_without_turns_resumes_but_is_not_listed"],
    "Killed during a command": ["a_command_that_was_killed_is_kept_as_failed"],
    "ignores SIGTERM": ["an_interrupt_ends_a_command_that_ignores_sigterm"],
    "an MCP server running": ["no_server_outlives_us"],
    "resume in another process": ["an_unsubscribed_thread_is_handed_to_another_process"],
    "a thread that has a fork": ["a_deleted_thread_is_hidden_until_the_last_fork_that_points_into_it_goes"],
    "40 config keys": ["two_processes_lose_no_write"],
    "saved by rename": ["a_watch_survives_saves_by_rename"],
    "in a new project": ["a_writable_thread_does_not_make_its_project_trusted"],
    "`plugin/reconcile`": ["what_another_process_changes_is_reported_and_reaches_a_running_thread"],
    'wire_api = "chat"': ["text_reasoning_and_usage"],
    "`model/list`": ["a_provider_s_own_models_are_listed_without_waiting_and_remembered"],
    "`thread/rollback`": ["a_rollback_undoes_a_compaction_and_may_drop_everything"],
    "`device/key/*`": ["a_key_outlives_the_server_and_its_signatures_verify"],
    "mode 775": ["an_install_keeps_modes_and_copies_only_the_links_that_stay_inside"],
}


@pytest.mark.differs("no server takes part")
def test_every_improvement_is_stated_and_tested():
    inputs = "\n".join(re.findall(r"^\|(.*?)\|", (ROOT / "docs/differences.md").read_text(), re.MULTILINE))
    sources = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert [row for row in TESTS if row not in inputs] == []
    assert [name for names in TESTS.values() for name in names if f"def test_{name}(" not in sources] == []
