import os
import re
import subprocess
import time

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from appserver.protocol.errors import RpcError
from appserver.workspace.search.ignore import Rules
from appserver.workspace.search.tree import Tree
from support.effort import rounds


def make(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


async def find(server, root, query):
    return (await server("fuzzyFileSearch", {"query": query, "roots": [str(root)]}))["files"]


async def paths(server, root, query):
    return [found["path"] for found in await find(server, root, query)]


async def test_results_carry_folders_and_character_indices(rig, server):
    make(rig.cwd, "日本/café/menu.txt")
    folder, file = await find(server, rig.cwd, "cafe")
    assert (folder["path"], folder["match_type"], folder["indices"]) == ("日本/café", "directory", [3, 4, 5, 6])
    assert (file["file_name"], file["match_type"], file["root"]) == ("menu.txt", "file", str(rig.cwd))
    assert (await find(server, rig.cwd, "menu 本"))[0]["indices"] == [1, 8, 9, 10, 11]
    assert await find(server, rig.cwd, "") == await find(server, rig.root / "missing", "x") == []


@pytest.mark.differs("our ranking")
@pytest.mark.capped
async def test_the_file_that_a_person_means_comes_first(rig, server):
    make(rig.cwd, *(f"main_{index}.py" for index in range(300)), "deep/er/main.py", "m/a/i/n.py")
    make(rig.cwd, "src/request_handler.py", "requests/hand/notes.md", "README.md", "docs/readme/old.txt")
    expected = {"main": "deep/er/main.py", "reqhand": "src/request_handler.py", "er/main": "deep/er/main.py"}
    for query, path in (expected | {"readme.md": "README.md"}).items():
        assert (await paths(server, rig.cwd, query))[0] == path
    assert len(await paths(server, rig.cwd, "main")) == 50


async def test_new_files_and_ignore_rules_count_at_once(rig, server):
    subprocess.run(["git", "init", "-q", rig.cwd], check=True)
    make(rig.cwd, "src/zeta.py", "src/build/zeta.o")
    assert sorted(await paths(server, rig.cwd / "src", "zeta")) == ["build/zeta.o", "zeta.py"]
    make(rig.cwd, "src/build/zeta.a")
    assert "build/zeta.a" in await paths(server, rig.cwd / "src", "zeta")
    (rig.cwd / ".gitignore").write_bytes(b"# built\r\n\r\n/src/build/\r\n")
    assert await paths(server, rig.cwd / "src", "zeta") == ["zeta.py"]
    (rig.cwd / "src/.ignore").write_text("*.py\n")
    assert await paths(server, rig.cwd, "zeta") == []


@pytest.mark.differs("reads the user's git settings in its own way")
async def test_links_odd_names_and_global_excludes(rig, server):
    subprocess.run(["git", "init", "-q", rig.cwd], check=True)
    make(rig.user, "shared/zeta.txt", "shared/zeta.swp")
    (rig.user / ".gitconfig").write_text("[user]\n\tname = A\n[core]\n\texcludesFile = ~/.excludes\n")
    (rig.user / ".excludes").write_text("*.swp\n")
    (rig.cwd / "link").symlink_to(rig.user / "shared")
    (rig.user / "shared/back").symlink_to(rig.cwd)
    make(rig.cwd, os.fsdecode(b"zeta\xe9"))
    assert await paths(server, rig.cwd, "zeta") == ["link/zeta.txt"]
    with pytest.raises(RpcError, match="1024 characters"):
        await find(server, rig.cwd, "a" * 2000)


@pytest.mark.differs("in Codex the two race")
async def test_a_later_search_with_the_same_token_ends_the_earlier(rig, server):
    make(rig.cwd, "alpha")
    params = f'"method":"fuzzyFileSearch","params":{{"query":"a","roots":["{rig.cwd}"],"cancellationToken":"t"}}'
    server.write(f'{{"id":"first",{params}}}\n{{"id":"second",{params}}}\n'.encode())
    assert (await server.result("first"))["files"] == []
    assert len((await server.result("second"))["files"]) == 1


async def test_a_session_answers_each_query_until_stopped(rig, server):
    make(rig.cwd, "alpha.txt", "beta.txt")
    await server("fuzzyFileSearch/sessionStart", {"sessionId": "s", "roots": [str(rig.cwd)]})
    await server.event("fuzzyFileSearch/sessionCompleted", sessionId="s")
    for query in ("alpha", "beta"):
        await server("fuzzyFileSearch/sessionUpdate", {"sessionId": "s", "query": query})
        update = await server.event("fuzzyFileSearch/sessionUpdated", query=query)
        assert [found["path"] for found in update["files"]] == [f"{query}.txt"]
    await server("fuzzyFileSearch/sessionStop", {"sessionId": "s"})
    with pytest.raises(RpcError, match="session not found"):
        await server("fuzzyFileSearch/sessionUpdate", {"sessionId": "s", "query": "a"})


async def test_a_listing_that_has_settled_still_shows_each_change(rig, server):
    async def settled():
        # Times this fresh are not trusted, so only the later searches use the kept listing.
        until = time.monotonic() + 0.05
        while time.monotonic() < until:
            await paths(server, rig.cwd, "zeta")
        return sorted(await paths(server, rig.cwd, "zeta"))

    make(rig.cwd, "deep/zeta1", "deep/er/zeta2", ".ignore")
    assert await settled() == ["deep/er/zeta2", "deep/zeta1"]
    (rig.cwd / "deep/zeta1").rename(rig.cwd / "deep/zeta3")
    assert await settled() == ["deep/er/zeta2", "deep/zeta3"]
    (rig.cwd / ".ignore").write_text("zeta2\n")
    assert await settled() == ["deep/zeta3"]
    (rig.cwd / ".ignore").write_text("zeta*\n")
    assert await settled() == []


async def test_a_kept_listing_follows_changes_outside_the_root(rig, server):
    async def settled():
        until = time.monotonic() + 0.05
        while time.monotonic() < until:
            await paths(server, root, "zeta")
        return sorted(await paths(server, root, "zeta"))

    root = rig.cwd / "root"
    make(root, "zeta.log", "zeta.swp")
    (root / ".gitignore").write_text("*.log\n")
    (root / "out").symlink_to(rig.user / "built")
    assert await settled() == ["zeta.log", "zeta.swp"]
    make(rig.user, "built/zeta.o")
    assert await settled() == ["out/zeta.o", "zeta.log", "zeta.swp"]
    subprocess.run(["git", "init", "-q", rig.cwd], check=True)
    assert await settled() == ["out/zeta.o", "zeta.swp"]
    (rig.user / ".excludes").write_text("*.swp\n")
    (rig.user / ".gitconfig").write_text("[core]\n\texcludesFile = ~/.excludes\n")
    assert await settled() == ["out/zeta.o"]


async def test_each_entry_of_a_wide_tree_keeps_its_path_and_kind(rig, server):
    make(rig.cwd, *(f"é{number}/nº{number}.txt" for number in range(150)), "é149/\u0301/last")
    for query, path, kind in (("nº70.txt", "é70/nº70.txt", "file"), ("é149", "é149", "directory")):
        first = (await find(server, rig.cwd, query))[0]
        assert (first["path"], first["match_type"]) == (path, kind)
    assert await paths(server, rig.cwd, "é149last") == ["é149/\u0301/last"]


PIECES = ["a", "b", "ab", "*", "*", "?", "/", "/", "/**/", "[ab]", "[!a]", "[a-c]", "\\*", ".", "[[:digit:]]"]
RULES = st.tuples(
    st.sampled_from(["", "", "!", "/", "**/", "#"]),
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join),
    st.sampled_from(["", "", "/", "/**", " "]),
).map("".join)
# gitignore(5) makes the stars of `a**/b` plain ones. Some versions of git strip the `a`, and let them cross folders.
RULES = RULES.filter(lambda rule: not re.match(r"[^*?[\\]*[^*?[\\/]\*\*+/", rule.removeprefix("!")))


def test_stars_that_follow_a_letter_stay_within_a_name():
    rules = Rules("a**/b")
    assert (rules.verdict("ax/", "b", False), rules.verdict("a/x/", "b", False)) == (True, None)


@settings(max_examples=rounds(300), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(top=st.lists(RULES, max_size=4), inner=st.lists(RULES, max_size=2))
@example(top=[], inner=["*[[:digit:]]"])
@example(top=["a", "!/**/"], inner=[])
@example(top=["a", "!/***/"], inner=[])
def test_ignore_rules_hide_what_git_hides(tmp_path, top, inner):
    if not (tmp_path / ".git").exists():
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        make(
            tmp_path, *(f"{folder}{name}" for folder in ("", "a/", "a/a/", "c/a/") for name in ("b", "ab", "*", "a.1"))
        )
    (tmp_path / ".gitignore").write_text("\n".join(top))
    (tmp_path / "a/.gitignore").write_text("\n".join(inner))
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "--others", "--exclude-standard"], cwd=tmp_path, text=True
    )
    tree = Tree(str(tmp_path))
    tree.refresh(lambda: False)
    files = [(each.path, name) for each in tree.folders for name in each.names.split("/") if name not in each.children]
    ours = {place.removeprefix(tree.root) + name for place, name in files if name}
    assert ours == set(listed.split("\0")) - {""}
