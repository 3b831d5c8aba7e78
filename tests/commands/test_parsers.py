import asyncio
import contextlib
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appserver.agent.tools.output import Excerpt
from appserver.config import rule_syntax
from appserver.config.rules import RuleStore
from appserver.config.store import ConfigStore
from appserver.runtime.app import App
from appserver.workspace.patch.diff import hunks_between
from appserver.workspace.patch.edit import edited, new_file
from appserver.workspace.patch.matching import LineMatcher
from appserver.workspace.patch.syntax import PatchError, in_script, parse
from appserver.workspace.script import actions, plain_commands, possible_commands

characters = st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff")
words = st.text(characters, max_size=8)


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | words, max_size=20)


def patched(data, body):
    (operation,) = parse(f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch")
    return edited(data, operation.hunks, "f")


@st.composite
def edits(draw):
    """Rows of a patch over lines that all differ, so that each hunk has one place."""
    rows = draw(st.lists(st.tuples(st.sampled_from("  -+"), words), max_size=30))
    return [(mark, f"{number}:{text}") for number, (mark, text) in enumerate([(" ", ""), ("+", ""), *rows])]


@given(edits(), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@pytest.mark.confined
def test_a_diff_applied_as_a_patch_gives_the_new_file_as_the_old_was_saved(rows, ending, final, encoding):
    old, new = ([text for mark, text in rows if mark != absent] for absent in "+-")
    diff = hunks_between(*("".join(f"{line}\n" for line in lines).encode() for lines in (old, new)), context=1)
    before, after = ((ending.join(lines) + ending * final).encode(encoding) for lines in (old, new))
    if len(old) > 1 or final:
        assert patched(before, diff) == after


@given(
    soup("*** Update File: f", "*** Add File: g", "*** Move to: h", "*** End of File", "@@", "@@ a", "-a", "+b", " a"),
    st.binary(),
)
@pytest.mark.confined
def test_any_patch_applies_or_is_refused(lines, data):
    text = "\n".join(["*** Begin Patch", "*** Update File: f", *lines, "*** End Patch"])
    assert in_script(f"apply_patch <<'END_OF_IT'\n{text}\nEND_OF_IT").text == text
    with contextlib.suppress(PatchError):
        for operation in parse(text):
            result = (
                new_file(operation.hunks) if operation.kind == "add" else edited(data + b"\na\n", operation.hunks, "f")
            )
            assert isinstance(result, bytes)


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        ("def a():\n x\ndef b():\n x\n", "@@ def b():\n- x\n+ y", "def a():\n x\ndef b():\n y\n"),
        ("def a():\n x\n", "@@ def a():\n def a():\n- x\n+ y", "def a():\n y\n"),
        ("x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n"),
        ("a\n", "@@\n+b", "a\nb\n"),
        ("", "+a", "a\n"),
        ("a\nb\n", "@@ a\n+x", "a\nx\nb\n"),
        ("a\n\nb\nc\n", "@@\n a\n\n-b\n+x\n\n@@\n-c", "a\n\nx\n"),
        ("\t“a” – b  \nc\n", '@@\n "a" - b\n-c\n+d', "\t“a” – b  \nd\n"),
        ("cafe\u0301\nc\n", "@@\n café\n-c\n+d", "cafe\u0301\nd\n"),
        (" a\na\n", "@@\n-a\n+b", " a\nb\n"),
        ("a\rb\r", "@@\n-b\n+c", "a\rc\r"),
        ("a\x0cb\u2028\nc\n", "@@\r\n-c\r\n+d\r", "a\x0cb\u2028\nd\n"),
    ],
)
def test_hunks_find_their_place(before, body, after):
    assert patched(before.encode(), body).decode() == after


@pytest.mark.parametrize("body", ["", "@@", "stray", "@@ absent\n+a", "-a\n-a", "*** Delete File: "])
def test_a_bad_patch_is_refused(body):
    with pytest.raises(PatchError):
        patched(b"a\n", body)


@given(
    st.lists(st.lists(words, max_size=4), min_size=1, max_size=3), st.sampled_from([" && ", "||", "; ", " | ", "\n"])
)
@pytest.mark.confined
def test_quoted_commands_are_read_back(arguments, joint):
    commands = [["run", *(word.lstrip("=") for word in each)] for each in arguments]
    assert plain_commands(joint.join(map(shlex.join, commands))) == commands


@given(st.lists(st.sampled_from([*"ab=~*?$\\'\" #{},!é", "$a", "''", "\\\n"]), max_size=8).map("".join))
@pytest.mark.confined
def test_what_is_called_plain_means_the_same_to_bash(arguments):
    script = f"printf '%s:' x {arguments}"
    assert actions(script, "/") == [{"type": "unknown", "command": script}]
    if commands := plain_commands(script):
        shown = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout
        assert shown == "".join(f"{word}:" for word in commands[0][2:])


@pytest.mark.parametrize(
    "script",
    [
        "X=1 rm a >b",
        "if x; then rm a; fi",
        'echo "$(rm a)"',
        "(rm a)&",
        "sudo -n rm a",
        "bash -c 'rm a'",
        "\\rm 'a'",
        "cat <<E\nit's\nE\nrm a",
        "sh <<E\nrm a\nE",
        "x # it's\nrm a",
        "cat <<<E\nrm a",
    ],
)
def test_a_command_is_found_inside_other_syntax(script):
    assert ["rm", "a"] in [found[:2] for found in possible_commands(script)]


@given(st.lists(words, min_size=1, max_size=4), st.lists(words, max_size=2))
@pytest.mark.confined
def test_a_saved_rule_covers_its_prefix_and_nothing_shorter(tmp_path_factory, prefix, rest):
    app = App(str(tmp_path_factory.mktemp("home")))
    RuleStore(app).allow(prefix)
    rules = asyncio.run(RuleStore(app).load(ConfigStore(app).load()))
    assert [rule.decision for rule in rules.matching(prefix + rest)] == ["allow"]
    assert len(prefix) == 1 or not rules.matching(prefix[:-1])


@given(
    soup(
        "prefix_rule(",
        "host_executable(",
        "pattern=",
        "match=",
        "[",
        "]",
        ")",
        ",",
        '"a"',
        "+",
        "\n",
        "x",
        "x=",
        "None",
    )
)
@pytest.mark.confined
def test_any_rules_text_parses_or_names_a_line(pieces):
    try:
        assert all(rule.pattern for rule in rule_syntax.parse("".join(pieces)).rules)
    except rule_syntax.RulesError as error:
        assert str(error).partition(":")[0].isdigit()


def test_rules_may_use_variables_loops_examples_and_known_paths():
    rules = rule_syntax.parse(
        'VERBS = ["log", "diff"]\nhost_executable(name="git", paths=["/opt/git"])\n'
        'for verb in VERBS + ["show"]:\n    prefix_rule(["git", verb], match=[f"git {verb} -p"], not_match=[["git"]])'
    )
    assert [bool(rules.matching([git, "show"])) for git in ("git", "/opt/git", "/usr/bin/git")] == [True, True, False]


@pytest.mark.parametrize(
    "text",
    [
        "prefix_rule([])",
        'prefix_rule(["a"], decision="maybe")',
        'prefix_rule(["a"], match=["b"])',
        'prefix_rule(["a"], colour="red")',
        'open("x", "w")',
        "[" * 1000,
        'x = "ab"\n' + "x = x + x\n" * 60,
        f'x = "{"a" * 1000}"\n[[[a for a in x] for b in x] for c in x]',
    ],
    ids=range(8),
)
def test_bad_and_endless_rules_are_refused(text):
    with pytest.raises(rule_syntax.RulesError):
        rule_syntax.parse(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rules_file_loads_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/a.rules").write_bytes('# é\r\n\r\nprefix_rule(\r\n\t["é"],\r\n)  '.encode(encoding))
    (tmp_path / "rules/default.rules").write_bytes('prefix_rule(["a"])'.encode(encoding))
    app = App(str(tmp_path))
    RuleStore(app).allow(["b"])
    rules = asyncio.run(RuleStore(app).load(ConfigStore(app).load()))
    assert [len(rules.matching([name])) for name in "éab"] == [1, 1, 1]


@given(st.lists(st.text("abc", max_size=9)), st.integers(0, 40))
def test_an_excerpt_is_the_whole_or_both_ends(chunks, limit):
    excerpt, whole, half = Excerpt(), "".join(chunks), limit // 2
    for chunk in chunks:
        excerpt.add(chunk.encode())
    ends = f"{whole[:half]}\n[… {len(whole) - 2 * half} bytes omitted …]\n{whole[len(whole) - half :]}"
    assert excerpt.text(limit) == (whole if len(whole) <= limit else ends)


@given(*[st.lists(st.sampled_from([b"a", b"b", b"c"]), max_size=12)] * 2)
def test_matched_lines_rebuild_the_new_version(old, new):
    steps = LineMatcher(old, new).get_opcodes()
    assert [line for tag, a, b, c, d in steps for line in (old[a:b] if tag == "equal" else new[c:d])] == new


@pytest.mark.parametrize(("size", "every", "hunks"), [(100_000, 40_000, 3), (6000, 10, 600)])
def test_a_long_file_gets_a_diff_of_just_its_edits(size, every, hunks):
    old = [b"%d\n" % (number % 6000) for number in range(size)]
    new = [line if number % every else b"new\n" for number, line in enumerate(old)]
    assert hunks_between(b"".join(old), b"".join(new), context=1).count("@@ -") == hunks
