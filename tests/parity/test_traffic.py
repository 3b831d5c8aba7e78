"""Methods whose other tests check what is ours alone, so that `--reference` would never see their traffic."""


async def test_the_shapes_of_answers_that_no_other_test_gets_from_the_reference(rig):
    server = await rig.start("--enable", "step_model_switching")
    on = {"threadId": await server.thread()}
    await server.turn(on["threadId"])
    assert await server("thread/memoryMode/set", on | {"mode": "disabled"}) == {}
    assert await server("memory/status", {})
    assert "webSearch" in await server("modelProvider/capabilities/read", {})
    assert await server("rollout/compress") == {}
    assert (await server("thread/realtime/list", on))["data"] == []
    action = {"type": "command", "source": "shell", "command": "true", "cwd": str(rig.cwd)}
    event = {"id": "review", "status": "denied", "action": action}
    assert await server("thread/approveGuardianDeniedAction", on | {"event": event}) == {}
    late = on | {"turnId": "ended", "effort": "high"}
    assert await server("turn/settings/update", late) == {"status": "targetUnavailable"}
    assert await server("thread/unsubscribe", on) == {"status": "unsubscribed"}
