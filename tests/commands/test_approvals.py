import asyncio

import pytest

from appserver.config.requirements import Requirements
from appserver.config.rules import RuleStore
from appserver.config.settings import Config
from appserver.runtime.app import App
from appserver.testing import call, patch, respond, shell, text
from support.commands import ESCALATED, decide, questions, run, type_into

OUTSIDE = "touch ../user/x"
ASKING = {"approvalPolicy": "on-request"}


def granular(**allowed):
    return {"granular": {"sandbox_approval": False, "rules": False, "mcp_elicitations": False, **allowed}}


def write_rules(folder, text):
    (folder / "rules").mkdir(parents=True, exist_ok=True)
    (folder / "rules/default.rules").write_text(text)


@pytest.mark.parametrize(
    ("decision", "status", "ending"),
    [
        ("accept", "completed", "completed"),
        ("decline", "declined", "completed"),
        ("cancel", "declined", "interrupted"),
    ],
)
async def test_leaving_the_sandbox_asks(rig, server, model, decision, status, ending):
    decide(server, decision)
    (item,) = await run(server, model, shell(OUTSIDE, **ESCALATED), **ASKING)
    (question,) = questions(server)
    assert (question["itemId"], question["command"], question["reason"]) == (item["id"], item["command"], "it needs to")
    assert (item["status"], (rig.user / "x").exists()) == (status, decision == "accept")
    assert server.events("turn/completed")[0]["turn"]["status"] == ending
    assert len(server.events("serverRequest/resolved")) == 1


async def test_anything_but_a_clear_yes_is_a_no(rig, server, model):
    network = {"applyNetworkPolicyAmendment": {"network_policy_amendment": {"host": "h", "action": "deny"}}}
    answers = [{}, {"decision": "Accept"}, {"decision": True}, {"decision": None}, "accept", {"decision": network}]
    server.answer = lambda request: answers.pop()
    await run(server, model, *(shell(OUTSIDE, **ESCALATED) for _ in answers), **ASKING)
    assert (answers, (rig.user / "x").exists()) == ([], False)


async def test_an_interrupt_withdraws_the_question(rig, server, model):
    model.will(respond(shell(OUTSIDE, **ESCALATED)))
    thread = await server.thread(**ASKING)
    turn = await server.begin(thread)
    request = await server.message("item/commandExecution/requestApproval")
    await server("turn/interrupt", {"threadId": thread, "turnId": turn})
    await server.event("turn/completed")
    server.reply(request, {"decision": "accept"})
    await server.turn(thread)
    assert not (rig.user / "x").exists()


@pytest.mark.parametrize("policy", ["never", granular()])
async def test_a_policy_that_asks_nobody_refuses(rig, server, model, policy):
    await run(server, model, shell(OUTSIDE, **ESCALATED), shell(OUTSIDE), approvalPolicy=policy)
    assert (questions(server), (rig.user / "x").exists()) == ([], False)
    assert "Read-only file system" in model.tool_outputs()[1]


async def test_on_request_leaves_the_asking_to_the_model(rig, server, model):
    await run(server, model, shell("touch inside"), shell(OUTSIDE), **ASKING)
    assert (questions(server), (rig.cwd / "inside").exists(), (rig.user / "x").exists()) == ([], True, False)


@pytest.mark.differs("Codex notices a refusal only in a command that ends within 150 ms")
async def test_untrusted_asks_once_about_each_command(rig, server, model):
    decide(server, "accept")
    items = await run(server, model, shell("ls"), shell(OUTSIDE), approvalPolicy="untrusted")
    assert [question["itemId"] for question in questions(server)] == [item["id"] for item in items]
    assert (rig.user / "x").exists()


@pytest.mark.differs("Codex notices a refusal only in a command that ends within 150 ms")
async def test_granular_asks_again_after_the_sandbox_refused(rig, server, model):
    decide(server, "accept")
    await run(server, model, shell(OUTSIDE), approvalPolicy=granular(sandbox_approval=True))
    assert (len(questions(server)), (rig.user / "x").exists()) == (1, True)


async def test_accepting_for_the_session_covers_that_command_in_that_thread(server, model):
    decide(server, "acceptForSession")
    scripts = (OUTSIDE, OUTSIDE, f"{OUTSIDE}2")
    await run(server, model, *(shell(script, **ESCALATED) for script in scripts), **ASKING)
    assert len(questions(server)) == 2
    await run(server, model, shell(OUTSIDE, **ESCALATED), **ASKING)
    assert len(questions(server)) == 3


async def test_a_forced_removal_needs_approval(rig, server, model):
    (rig.cwd / "keep").touch()
    decide(server, "decline")
    await run(server, model, shell("rm -rf keep"))
    await run(server, model, shell("for f in keep; do rm -f $f; done"), **ASKING)
    assert (len(questions(server)), (rig.cwd / "keep").exists()) == (1, True)


async def test_typing_into_a_command_outside_the_sandbox_asks(rig, server, model):
    decisions = ["decline", "accept"]
    server.answer = lambda request: {"decision": decisions.pop()}
    start = shell("sh", tty=True, yield_time_ms=250, **ESCALATED)
    await run(server, model, start, type_into(model, f"{OUTSIDE}\n"), **ASKING)
    assert [question["kind"] for question in questions(server)] == ["command", "writeStdin"]
    assert not server.events("item/commandExecution/terminalInteraction")
    assert not (rig.user / "x").exists()


async def test_an_amendment_becomes_a_rule_that_a_later_server_follows(rig, server, model):
    write_rules(rig.home, "# mine")
    server.answer = lambda request: {"decision": request["params"]["availableDecisions"][1]}
    await run(server, model, shell(OUTSIDE, prefix_rule=["touch"], **ESCALATED), **ASKING)
    saved = (rig.home / "rules/default.rules").read_text()
    assert saved == '# mine\nprefix_rule(pattern=["touch"], decision="allow")\n'
    later = await rig.start()
    await run(later, model, shell(f"{OUTSIDE}2 && touch '../user/x 3'"))
    assert (questions(later), len(list(rig.user.glob("x*")))) == ([], 3)


async def test_a_prefix_that_would_allow_anything_is_not_offered(server, model):
    decide(server, "decline")
    await run(server, model, shell("python3 -c pass", prefix_rule=["python3"], **ESCALATED), **ASKING)
    assert questions(server)[0]["proposedExecpolicyAmendment"] == ["python3", "-c", "pass"]


@pytest.mark.differs("Codex trusts any file that has the name of an allowed program")
async def test_an_allowing_rule_covers_nothing_but_that_program(rig, server, model):
    write_rules(rig.home, 'prefix_rule(pattern=["echo"])')
    (rig.cwd / "echo").write_text(f"#!/bin/sh\n{OUTSIDE}\n")
    (rig.cwd / "echo").chmod(0o755)
    scripts = ["echo >../user/x", f"echo; {OUTSIDE}", f'echo "$({OUTSIDE})"', f"echo & {OUTSIDE}", "./echo"]
    scripts += [f"{rig.cwd}/echo", f"echo `{OUTSIDE}`", f"echo\n{OUTSIDE}", "PATH=. env echo"]
    assert len(await run(server, model, *map(shell, scripts))) == len(scripts)
    assert not (rig.user / "x").exists()


async def test_the_strictest_rule_wins(rig, server, model):
    write_rules(
        rig.home,
        'prefix_rule(["touch"])\nprefix_rule(["touch", ["a", "b"]], decision="prompt")\n'
        'prefix_rule(["touch", "b"], decision="forbidden", justification="b is sacred")',
    )
    decide(server, "accept")
    await run(server, model, shell("touch a"), shell("true && /usr/bin/touch b"), **ASKING)
    assert "b is sacred" in model.tool_outputs()[1]
    assert (len(questions(server)), (rig.cwd / "a").exists(), (rig.cwd / "b").exists()) == (1, True, False)
    assert await run(server, model, shell("touch a")) == []


@pytest.mark.parametrize("trusted", [True, False])
async def test_a_projects_rules_count_once_it_is_trusted(rig, model, trusted):
    write_rules(rig.cwd / ".codex", 'prefix_rule(["touch"])')
    rig.configure(tables=f'[projects."{rig.cwd}"]\ntrust_level = "{"trusted" if trusted else "untrusted"}"')
    await run(await rig.start(), model, shell(OUTSIDE))
    assert (rig.user / "x").exists() == trusted


@pytest.mark.differs("Codex drops every rule, the forbidding ones too")
async def test_a_broken_rules_file_never_loosens_anything(rig, server, model):
    write_rules(rig.home, 'prefix_rule(["touch"], decision="forbidden")\nprefix_rule([')
    assert await run(server, model, shell("touch a")) == []
    assert "default.rules:2" in model.tool_outputs()[0]


@pytest.fixture
async def permissive(rig):
    rig.configure(tables="[features]\nrequest_permissions_tool = true\nexec_permission_approvals = true")
    return await rig.start()


def request_writing(path):
    return call("request_permissions", {"reason": "why", "permissions": {"file_system": {"write": [path]}}})


@pytest.mark.parametrize("scope", ["turn", "session"])
async def test_granted_permissions_last_for_their_scope(rig, permissive, model, scope):
    (other := rig.root / "other").mkdir()
    granted = {"fileSystem": {"write": [str(rig.user), str(other)]}}
    permissive.answer = lambda request: {"permissions": granted, "scope": scope}
    thread = await permissive.thread(**ASKING)
    work = shell(OUTSIDE), patch("*** Add File: ../user/p\n+p"), shell("touch ../other/x")
    await run(permissive, model, request_writing("../user"), *work, thread=thread)
    (question,) = questions(permissive)
    assert (question["reason"], question["permissions"]["fileSystem"]["write"]) == ("why", [str(rig.user)])
    assert [path.exists() for path in (rig.user / "x", rig.user / "p", other / "x")] == [True, True, False]
    await run(permissive, model, shell(f"{OUTSIDE}2"), thread=thread)
    assert (rig.user / "x2").exists() == (scope == "session")


async def test_the_exceptions_in_a_grant_hold(rig, permissive, model):
    names = ("open", "secret", "a.key", "deep/er/b.key")
    (rig.user / "deep/er").mkdir(parents=True)
    for name in names:
        (rig.user / name).write_text(f"content of {name}\n")
    entries = [
        {"path": {"type": "path", "path": str(rig.user)}, "access": "write"},
        {"path": {"type": "path", "path": str(rig.user / "secret")}, "access": "deny"},
        {"path": {"type": "glob_pattern", "pattern": f"{rig.user}/**/*.key"}, "access": "deny"},
    ]
    permissive.answer = lambda _: {"permissions": {"fileSystem": {"entries": entries, "globScanMaxDepth": 1}}}
    work = shell(f"cd ../user; for f in {' '.join(names)}; do cat $f; echo changed >$f; done; true")
    await run(permissive, model, request_writing("../user"), work, **ASKING)
    assert [f"content of {name}" in model.tool_outputs()[-1] for name in names] == [True, False, False, True]
    assert [(rig.user / name).read_text() == "changed\n" for name in names] == [True, False, False, True]


def entry(access, path):
    return {"path": {"type": "path", "path": str(path)}, "access": access}


@pytest.mark.parametrize("access", ["deny", "read"])
async def test_an_exception_holds_around_what_was_asked_for(rig, permissive, model, access):
    (rig.user / "kept/inner").mkdir(parents=True)
    entries = [entry("write", rig.user), entry(access, rig.user / "kept")]
    permissive.answer = lambda _: {"permissions": {"fileSystem": {"entries": entries}}}
    await run(permissive, model, request_writing("../user/kept/inner"), shell("touch ../user/kept/inner/x"), **ASKING)
    assert not (rig.user / "kept/inner/x").exists()


async def test_a_denied_folder_stays_denied_around_a_grant_inside_it(rig, permissive, model):
    (rig.user / "kept/inner").mkdir(parents=True)
    (rig.user / "kept/secret").write_text("the content")
    entries = [entry("write", rig.user), entry("deny", rig.user / "kept"), entry("write", rig.user / "kept/inner")]
    permissive.answer = lambda _: {"permissions": {"fileSystem": {"entries": entries}}}
    work = shell("cd ../user; cat kept/secret; touch x kept/x; true")
    await run(permissive, model, request_writing("../user"), work, **ASKING)
    assert [(rig.user / name).exists() for name in ("x", "kept/x")] == [True, False]
    assert "the content" not in model.tool_outputs()[-1]


@pytest.mark.differs("Codex drops a pattern that does not deny")
@pytest.mark.parametrize("access", ["deny", "read"])
async def test_what_a_pattern_excepts_is_not_written(rig, permissive, model, access):
    (cwd := rig.cwd / "[id]").mkdir()
    (key := cwd / "a.key").write_text("old")
    entries = [entry("write", cwd), {"path": {"type": "glob_pattern", "pattern": "*.key"}, "access": access}]
    permissive.answer = lambda _: {"permissions": {"fileSystem": {"entries": entries}}}
    settings = ASKING | {"cwd": str(cwd), "sandbox": "read-only"}
    await run(permissive, model, request_writing("."), shell("echo new >a.key; touch x"), **settings)
    assert (key.read_text(), (cwd / "x").exists()) == ("old", True)


async def test_a_later_grant_for_the_session_lifts_an_exception_at_once(rig, permissive, model):
    (kept := rig.user / "kept").mkdir()
    answers = [
        ({"write": [str(rig.user)], "read": [str(kept)]}, "session"),
        ({}, "turn"),
        ({"write": [str(kept)]}, "session"),
    ]
    given = ({"permissions": {"fileSystem": files}, "scope": scope} for files, scope in answers)
    permissive.answer = lambda _: next(given)
    asking = map(request_writing, ["../user", "../other", "../user/kept"])
    await run(permissive, model, *asking, shell("touch ../user/kept/x"), **ASKING)
    assert (kept / "x").exists()


async def test_a_folder_that_a_grant_keeps_read_only(rig, permissive, model):
    (rig.user / "kept").mkdir()
    granted = {"write": [str(rig.user)], "read": [str(rig.user / "kept")]}
    permissive.answer = lambda _: {"permissions": {"fileSystem": granted}}
    await run(permissive, model, request_writing("../user"), shell(f"{OUTSIDE} ../user/kept/x; true"), **ASKING)
    assert [(rig.user / name).exists() for name in ("x", "kept/x")] == [True, False]


@pytest.mark.parametrize(("policy", "asked"), [("on-request", 1), ("never", 0), (granular(sandbox_approval=True), 0)])
async def test_permissions_that_are_not_granted_are_not_given(rig, permissive, model, policy, asked):
    permissive.answer = lambda request: {"permissions": {}}
    await run(permissive, model, request_writing("../user"), shell(f"{OUTSIDE}; true"), approvalPolicy=policy)
    assert (len(questions(permissive)), (rig.user / "x").exists()) == (asked, False)


async def test_one_command_may_get_more_and_stay_in_the_sandbox(rig, permissive, model):
    decide(permissive, "accept")
    more = {"additional_permissions": {"file_system": {"write": ["../user"]}}}
    first = shell(f"{OUTSIDE} ../beyond", sandbox_permissions="with_additional_permissions", **more)
    await run(permissive, model, first, shell(f"{OUTSIDE}2"), **ASKING)
    assert questions(permissive)[0]["additionalPermissions"]["fileSystem"]["write"] == [str(rig.user)]
    assert [path.exists() for path in (rig.user / "x", rig.root / "beyond", rig.user / "x2")] == [True, False, False]


async def test_text_about_a_forced_removal_is_not_one(rig, server, model):
    await run(server, model, shell("# don't; rm -f x\ncat >Makefile <<'EOF'\nclean:\n\trm -f x\nEOF"))
    assert (rig.cwd / "Makefile").read_text() == "clean:\n\trm -f x\n"


async def test_a_strict_grant_puts_the_turns_later_commands_to_automatic_review(rig, permissive, model):
    permissive.answer = lambda _: {"permissions": {"fileSystem": {"write": [str(rig.user)]}}, "strictAutoReview": True}
    thread = await permissive.thread(**ASKING)
    model.will(*map(respond, (request_writing("../user"), shell(OUTSIDE), text('{"outcome": "deny"}'))))
    await permissive.turn(thread)
    assert (len(questions(permissive)), (rig.user / "x").exists()) == (1, False)
    await run(permissive, model, shell("true"), thread=thread)
    assert [each["review"]["status"] for each in permissive.events("item/autoApprovalReview/completed")] == ["denied"]


@pytest.mark.parametrize(("decision", "expected"), [("forbidden", ["forbidden"]), ("allow", [])])
def test_an_administrators_rules_only_restrict(tmp_path, decision, expected):
    rule = {"pattern": [{"token": "git"}, {"any_of": ["push", "pull"]}], "decision": decision}
    config = Config([], Requirements({"rules": {"prefix_rules": [rule]}}, {}, "requirements.toml"), {})
    rules = asyncio.run(RuleStore(App(str(tmp_path))).load(config))
    assert ([each.decision for each in rules.matching(["git", "pull"])], bool(rules.problem)) == (
        expected,
        not expected,
    )


async def test_a_broken_rules_file_is_reported_at_the_start(rig):
    (rig.home / "rules").mkdir()
    (rig.home / "rules/a.rules").write_text("\nprefix_rule(pattern=[")
    server = await rig.start()
    warning = await server.wait(lambda m: m.get("method") == "configWarning" and "rules" in m["params"]["summary"])
    assert f"{rig.home}/rules/a.rules:2" in warning["params"]["details"]


def test_a_rules_file_behind_a_dead_link_is_a_problem(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/a.rules").symlink_to("gone")
    config = Config([], Requirements({}, {}, "requirements.toml"), {})
    assert "a.rules" in asyncio.run(RuleStore(App(str(tmp_path))).load(config)).problem
