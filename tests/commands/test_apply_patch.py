import os
import subprocess

import pytest

from appserver.testing import call, patch, respond, shell
from support.commands import decide, questions, run

CHANGE = "*** Update File: a.txt\n@@\n-one\n+uno"


def whole(body):
    return f"*** Begin Patch\n{body}\n*** End Patch"


@pytest.fixture
def file(rig):
    (rig.cwd / "a.txt").write_text("one\ntwo\n")
    return rig.cwd / "a.txt"


async def test_a_patch_adds_moves_and_deletes(rig, server, model, file):
    (rig.cwd / "d.txt").write_text("x\n")
    body = "*** Update File: a.txt\n*** Move to: b.txt\n@@\n-one\n+uno\n*** Add File: new/n.txt\n+n"
    body += "\n*** Delete File: d.txt"
    (item,) = await run(server, model, patch(body))
    moved = f"{rig.cwd}/b.txt"
    assert item["status"] == "completed"
    assert [(change["path"], change["kind"], change["diff"]) for change in item["changes"]] == [
        (
            str(file),
            {"type": "update", "move_path": moved},
            f"@@ -1,2 +1,2 @@\n-one\n+uno\n two\n\n\nMoved to: {moved}",
        ),
        (f"{rig.cwd}/d.txt", {"type": "delete"}, "x\n"),
        (f"{rig.cwd}/new/n.txt", {"type": "add"}, "n\n"),
    ]
    assert {path.name: path.read_text() for path in rig.cwd.rglob("*.txt")} == {"b.txt": "uno\ntwo\n", "n.txt": "n\n"}
    assert model.tool_outputs()[0].endswith("Success. Updated the following files:\nA new/n.txt\nM b.txt\nD d.txt\n")


async def test_the_tool_takes_plain_text_where_the_model_can_send_it(server, model, file):
    await run(server, model, call("apply_patch", whole(CHANGE)), thread=await server.thread(model="gpt-5.5"))
    assert [t["type"] for t in model.requests[0]["tools"] if t.get("name") == "apply_patch"] == ["custom"]
    assert file.read_text() == "uno\ntwo\n"


@pytest.mark.differs("Codex offers other models no patch tool")
async def test_the_tool_is_a_function_elsewhere(server, model, file):
    await run(server, model, call("apply_patch", {"input": whole(CHANGE)}))
    assert [t["type"] for t in model.requests[0]["tools"] if t.get("name") == "apply_patch"] == ["function"]
    assert file.read_text() == "uno\ntwo\n"


async def test_a_heredoc_may_change_folder_first(rig, server, model):
    (rig.cwd / "my dir").mkdir()
    await run(
        server, model, shell(f"cd 'my dir' && apply_patch <<'P'\n{whole('*** Add File: n' + chr(10) + '+$x')}\nP\n")
    )
    assert (rig.cwd / "my dir/n").read_text() == "$x\n"


@pytest.mark.differs("Codex refuses a file that is not UTF-8")
async def test_untouched_bytes_and_modes_are_kept(server, model, file):
    file.write_bytes(b"\xef\xbb\xbfone\r\ncaf\xe9\nlast")
    file.chmod(0o751)
    await run(server, model, patch(CHANGE + "\n+dos"))
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\xef\xbb\xbfuno\r\ndos\r\ncaf\xe9\nlast", 0o751)


async def test_a_patch_that_does_not_fit_changes_nothing(rig, server, model, file):
    assert await run(server, model, patch("*** Add File: n\n+n\n*** Update File: a.txt\n@@\n-absent\n+x")) == []
    assert model.tool_outputs() == [
        f"apply_patch verification failed: Failed to find expected lines in {file}:\nabsent"
    ]
    assert os.listdir(rig.cwd) == ["a.txt"]


@pytest.mark.differs("Codex keeps the files that it wrote before the failure")
async def test_a_write_that_fails_changes_nothing(rig, server, model, file):
    (item,) = await run(server, model, patch(f"{CHANGE}\n*** Add File: new/x\n+x\n*** Add File: new/x/y\n+y"))
    assert item["status"] == "failed"
    assert (os.listdir(rig.cwd), file.read_text()) == (["a.txt"], "one\ntwo\n")


@pytest.mark.differs("Codex overwrites the destination")
async def test_a_move_never_overwrites(rig, server, model, file):
    (rig.cwd / "b.txt").write_text("precious")
    await run(server, model, patch("*** Update File: a.txt\n*** Move to: b.txt\n@@\n-one\n+uno"))
    assert ((rig.cwd / "b.txt").read_text(), file.exists()) == ("precious", True)


async def test_an_update_goes_through_a_link_and_a_delete_does_not(rig, server, model, file):
    (rig.cwd / "link").symlink_to("a.txt")
    await run(server, model, patch(CHANGE.replace("a.txt", "link")), patch("*** Delete File: link"))
    assert (os.listdir(rig.cwd), file.read_text()) == (["a.txt"], "uno\ntwo\n")


async def test_no_patch_leaves_the_roots_or_enters_a_protected_folder(rig, server, model, file):
    (rig.cwd / ".git").mkdir()
    (rig.cwd / "out").symlink_to(rig.user)
    (rig.cwd / "dangling").symlink_to(rig.user / "x")
    paths = ["../user/x", f"{rig.user}/x", "out/x", "dangling", ".git/config", ".codex/config.toml", ".agents/x"]
    move = patch("*** Update File: a.txt\n*** Move to: out/x\n@@\n-one\n+uno")
    items = await run(server, model, *(patch(f"*** Add File: {path}\n+x") for path in paths), move)
    assert "completed" not in [item["status"] for item in items]
    assert [path for path in paths if (rig.cwd / path).exists()] == []
    assert len(model.tool_outputs()) == 8 and file.exists()


@pytest.mark.parametrize(("decision", "status"), [("accept", "completed"), ("decline", "declined"), ("?", "declined")])
async def test_a_patch_outside_the_sandbox_asks(server, model, file, decision, status):
    decide(server, decision)
    (item,) = await run(server, model, patch(CHANGE), approvalPolicy="on-request", sandbox="read-only")
    assert [question["itemId"] for question in questions(server)] == [item["id"]]
    assert (item["status"], file.read_text().startswith("uno")) == (status, status == "completed")


async def test_accepting_for_the_session_covers_those_files_only(server, model, file):
    decide(server, "acceptForSession")
    again, other = patch("*** Update File: a.txt\n@@\n-two\n+dos"), patch("*** Add File: b\n+b")
    first, _, third = await run(server, model, patch(CHANGE), again, other, approvalPolicy="untrusted")
    assert [question["itemId"] for question in questions(server)] == [first["id"], third["id"]]


async def test_cancelling_a_patch_ends_the_turn(server, model, file):
    decide(server, "cancel")
    await run(server, model, patch(CHANGE), approvalPolicy="untrusted")
    assert (server.events("turn/completed")[0]["turn"]["status"], file.read_text()) == ("interrupted", "one\ntwo\n")


@pytest.mark.differs("Codex applies the patch to whatever it then finds")
async def test_an_edit_made_while_the_user_decides_is_not_lost(server, model, file):
    server.answer = lambda request: file.write_text("one\nmine\n") and {"decision": "accept"}
    (item,) = await run(server, model, patch(CHANGE), approvalPolicy="untrusted")
    assert (item["status"], file.read_text()) == ("failed", "one\nmine\n")


@pytest.mark.differs("Codex reports these patches in other steps")
async def test_the_turn_diff_sums_its_patches_and_git_can_undo_it(rig, server, model, file):
    subprocess.run(["git", "init", "-q"], cwd=rig.cwd, check=True)
    (rig.cwd / "old é").write_bytes(b"a\r\nb")
    move = (
        '*** Update File: a.txt\n*** Move to: sub/"b".txt\n@@\n-two\n+dos\n*** Delete File: old é\n*** Delete File: t'
    )
    model.will(respond(patch(CHANGE + "\n*** Add File: t\n+t\n*** Add File: empty"), patch(move)))
    await server.turn(await server.thread())
    first, last = (event["diff"] for event in server.events("turn/diff/updated"))
    assert "b/t\n" in first and "b/t\n" not in last
    subprocess.run(["git", "apply", "-R"], input=last.encode(), cwd=rig.cwd, check=True)
    files = {path.name: path.read_bytes() for path in rig.cwd.iterdir() if path.is_file()}
    assert files == {"a.txt": b"one\ntwo\n", "old é": b"a\r\nb"}


@pytest.mark.differs("Codex reports no command for this script")
async def test_a_patch_may_be_one_step_of_a_script_and_is_sandboxed_with_it(rig, server, model, file):
    steps = [f"apply_patch <<'EOF'\n{whole(body)}\nEOF" for body in (CHANGE, "*** Add File: ../user/x\n+x")]
    (item,) = await run(server, model, shell("\n".join(["cat a.txt", *steps])))
    assert (item["exitCode"], file.read_text(), os.listdir(rig.user)) == (1, "uno\ntwo\n", [])


async def test_an_addition_at_the_end_may_come_before_other_changes(server, model, file):
    await run(server, model, patch("*** Update File: a.txt\n@@\n+three\n@@\n-one\n+uno"))
    assert file.read_text() == "uno\ntwo\nthree\n"


@pytest.mark.differs("our message")
async def test_changes_out_of_order_are_explained(server, model, file):
    await run(server, model, patch("*** Update File: a.txt\n@@\n-two\n+dos\n@@\n-one\n+uno"))
    assert ("further up" in model.tool_outputs()[0], file.read_text()) == (True, "one\ntwo\n")


async def test_the_other_spelling_works_in_a_longer_script(server, model, file):
    await run(server, model, shell(f"true; applypatch '{whole(CHANGE)}'"))
    assert file.read_text() == "uno\ntwo\n"


@pytest.mark.differs("Codex makes these folders")
async def test_a_mistaken_path_makes_no_folder(rig, server, model):
    astray = shell(f"cd typo && apply_patch '{whole('*** Add File: n')}'")
    await run(server, model, patch("*** Add File: ~/n\n+n"), patch("*** Add File: .GIT/config\n+n"), astray)
    assert (os.listdir(rig.cwd), os.listdir(rig.user)) == ([], [])
    assert ["outside of the project" in output for output in model.tool_outputs()] == [True, True, False]
    assert "no folder" in model.tool_outputs()[2]


@pytest.mark.differs("Codex takes `~` for a folder's name")
async def test_a_tilde_is_the_users_home(rig, server, model):
    await run(
        server, model, patch("*** Add File: ~/n\n+mine"), shell("cat n", workdir="~"), sandbox="danger-full-access"
    )
    assert (rig.user / "n").read_text() == "mine\n"
    assert model.tool_outputs()[1].endswith("mine\n")


@pytest.mark.parametrize("change", ["@@ -0,0 +1 @@\n+first", "@@ -3 +3 @@\n-one\n+uno"])
async def test_line_numbers_never_put_a_change_in_the_wrong_place(server, model, file, change):
    file.write_text("one\ntwo\none\n")
    await run(server, model, patch(f"*** Update File: a.txt\n{change}"))
    assert ("verification failed" in model.tool_outputs()[0], file.read_text()) == (True, "one\ntwo\none\n")


@pytest.mark.differs("Codex refuses two operations on one file")
async def test_a_file_that_is_deleted_and_added_again_keeps_its_mode(server, model, file):
    file.chmod(0o700)
    await run(server, model, patch("*** Delete File: a.txt\n*** Add File: a.txt\n+new"))
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new\n", 0o700)


@pytest.mark.differs("our wording")
async def test_a_deleted_binary_file_is_not_spelled_out(server, model, file):
    file.write_bytes(bytes(100_000))
    (item,) = await run(server, model, patch("*** Delete File: a.txt"))
    assert (file.exists(), item["changes"][0]["diff"]) == (False, "[100000 bytes that are not text]")
    assert (await server.event("turn/diff/updated"))["diff"].endswith("Binary files a/a.txt and /dev/null differ\n")
