"""Lists that keep to one account, or to the index."""

import os

import orjson
import pytest

from support.chatgpt import ACCOUNT_ID, USER_ID, sign_in
from support.history import chat, fork, listed, pages, path_of, write_rollout


def made_by(rig, account, user, scoped=True):
    return write_rollout(rig, account_scoped=scoped, creator_account_id=account, creator_user_id=user)[0]


@pytest.mark.parametrize("who", ["nobody", "key", "chatgpt"])
async def test_a_list_or_a_search_can_keep_to_the_current_account(rig, who):
    public = {write_rollout(rig)[0], made_by(rig, None, None), made_by(rig, "other", "other", scoped=False)}
    own = {made_by(rig, ACCOUNT_ID, USER_ID), made_by(rig, ACCOUNT_ID, None)}
    others = {made_by(rig, "other", USER_ID), made_by(rig, ACCOUNT_ID, "colleague")}
    if who == "key":
        (rig.home / "auth.json").write_text('{"OPENAI_API_KEY": "sk-test"}')
    server = await rig.start(env=sign_in(rig).env if who == "chatgpt" else None)
    visible = {"nobody": public, "key": public | own | others, "chatgpt": public | own}[who]
    assert set(await listed(server)) == public | own | others
    assert set(await listed(server, currentAccountOnly=True)) == visible
    for method in ("thread/search", "thread/search/stream"):
        found = await pages(server, method, searchTerm="hello", currentAccountOnly=True)
        assert {each["thread"]["id"] for each in found} == visible


async def test_a_thread_belongs_to_whoever_starts_or_forks_it(rig):
    async def creator(thread):
        meta = orjson.loads((await path_of(server, thread)).read_bytes().partition(b"\n")[0])["payload"]
        return meta["account_scoped"], meta["creator_account_id"], meta["creator_user_id"]

    server = await rig.start(env=sign_in(rig).env)
    thread, _ = await chat(server, "hello")
    assert await creator(thread) == (True, ACCOUNT_ID, USER_ID)
    await server.close()
    server = await rig.start(env=sign_in(rig, account_id="second").env)
    await server.turn(forked := (await fork(server, thread))["id"])
    assert await creator(forked) == (True, "second", USER_ID)
    assert await listed(server, currentAccountOnly=True) == [forked]


async def test_a_list_from_the_index_alone_repairs_nothing(rig):
    async def folders(**params):
        return [each["cwd"] for each in await pages(server, "thread/list", **params)]

    _, path = write_rollout(rig)
    for folder in path.parents[:4]:
        os.utime(folder, (1, 1))
    server = await rig.start()
    assert await folders() == [str(rig.cwd)]
    path.write_text(path.read_text().replace(str(rig.cwd), str(rig.user)))
    assert await folders(useStateDbOnly=True) == [str(rig.cwd)]
    assert await folders(cwd=str(rig.user)) == [str(rig.user)]
